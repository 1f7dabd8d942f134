// The mount table. Looking something up in it touches no file system, and so cannot hang.
#pragma once

#include <string>
#include <vector>

#include "kernels/word.h"

namespace dragon {

struct Mount {
  u64 device = 0;  // As in st_dev.
  std::string point;
  std::string type;
  std::string source;
};

class MountTable {
 public:
  // Empty if the file cannot be read, as without /proc.
  static MountTable read(const std::string& mountinfo = "/proc/self/mountinfo");

  const std::vector<Mount>& all() const { return mounts_; }
  // Null for a Btrfs subvolume, which has a device number of its own but no mount.
  const Mount* with_device(u64 device) const;
  // The mount that an absolute path leads to, if none of its components is a symbolic link.
  const Mount* containing(const std::string& path) const;

 private:
  std::vector<Mount> mounts_;  // A later one hides an earlier one at the same point.
};

}  // namespace dragon
