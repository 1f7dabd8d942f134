// The file systems that files lie on, and whether each can share data between files. All the
// subvolumes and mounts of one file system count as one. Belongs to one thread.
#pragma once

#include <map>

#include "io/paths.h"

namespace dragon {

struct FileSystem {
  std::string key;
  std::string name;  // Its mount point and type.
  // Whether it has FIDEDUPERANGE, and extent maps that show the effect.
  bool can_share = false;
  u64 block_bytes = 0;  // The unit of sharing.
  // Btrfs frees an extent only when no file refers to any part of it.
  bool frees_only_whole_extents = false;
  // Btrfs may store a file of up to one block inside its metadata.
  bool inlines_small_files = false;
};

class FileSystems {
 public:
  // Its index in all(). The first file with each st_dev is opened, which may throw InputError.
  size_t index_of(const File& file, Opener& opener);

  const std::vector<FileSystem>& all() const { return all_; }

 private:
  std::vector<FileSystem> all_;
  std::map<u64, size_t> by_device_;
};

}  // namespace dragon
