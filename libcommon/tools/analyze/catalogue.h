// Per-file records. There may be billions, so they are kept in temporary SQLite databases that
// spill to $TMPDIR. Each class belongs to one thread at a time.
#pragma once

#include <functional>

#include "io/database.h"
#include "model/result_sink.h"

namespace dragon::analyze {

class SeenFiles {
 public:
  // Whether this is the first time that the name is given.
  bool is_new(std::string_view name);
  void forget_all() { database_.reset(); }

 private:
  std::optional<Database> database_;
};

class IdenticalFiles {
 public:
  struct Set {
    u64 size;
    u64 copies;
    std::string digest;  // In hex.
    u64 spare_bytes;     // What all copies but one take. Shared blocks count once.
  };

  // What a file takes on its disk.
  struct Space {
    u64 data_bytes = 0;  // Without holes.
    u64 shared_bytes = 0;
    u64 shared_place = 0;  // The position of its first shared block.
  };

  IdenticalFiles();

  // Skips empty files, and extra paths to an inode already added: deleting a hard link frees
  // nothing, and deleting a path through a bind mount would remove the only copy.
  void add(const File& file, const Digest& digest, const Space& space);

  // The sets that waste most come first, and a set's paths in the order of the input.
  void for_each_set(const std::function<void(const Set&)>& visit);
  void for_each_path(const Set& set, const std::function<void(const std::string&)>& visit);

 private:
  Database database_;
};

}  // namespace dragon::analyze
