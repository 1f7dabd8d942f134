// Finds the files and directories with the most duplicate data, in bounded memory. It is exact for
// files that come in the order of a walk. No I/O.
#pragma once

#include <map>

#include "tools/analyze/findings.h"

namespace dragon::analyze {

class TopDuplicatePaths {
 public:
  void add(const std::string& path, u64 bytes, u64 duplicate_bytes);

  // Call these after the last add(). The most duplicate bytes come first.
  std::vector<DuplicatePath> files() const { return files_; }
  // A directory is left out if one subdirectory has 90% or more of its duplicate bytes.
  std::vector<DuplicatePath> directories();

 private:
  struct Sums {
    u64 bytes = 0;
    u64 duplicate_bytes = 0;
    u64 largest_child_bytes = 0;
  };
  struct Level {
    size_t path_bytes;
    Sums sums{};
  };

  void leave_directory();

  std::vector<DuplicatePath> files_;
  // The directories that the last file is in, from the top, each as the length of its path.
  std::string path_;
  std::vector<Level> levels_;
  std::map<std::string, Sums> directories_;
};

}  // namespace dragon::analyze
