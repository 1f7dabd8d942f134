// A set of paths that spills to $TMPDIR. Belongs to one thread.
#pragma once

#include "io/database.h"

namespace dragon::audit {

class PathSet {
 public:
  void add(const std::string& path) {
    if (!paths_) paths_.emplace("CREATE TABLE paths (path BLOB PRIMARY KEY) WITHOUT ROWID");
    paths_->run("REPLACE INTO paths VALUES (?)", path);
  }
  bool contains(const std::string& path) {
    return paths_ && paths_->query("SELECT 1 FROM paths WHERE path = ?", path).next();
  }

 private:
  std::optional<Database> paths_;
};

}  // namespace dragon::audit
