// The results that a job's LinkCache has evicted, in a temporary database, so that any number of
// hard-linked files is read only once. If $TMPDIR fails, files are simply read again. Belongs to
// the sink's thread.
#pragma once

#include "engine/messages.h"
#include "io/database.h"

namespace dragon {

class LinkStore {
 public:
  void add(const LinkCache::Evicted& link);
  std::optional<LinkCache::Result> find(const File& file, const Recipe& recipe);

 private:
  std::optional<Database> database_;
  bool has_failed_ = false;
};

}  // namespace dragon
