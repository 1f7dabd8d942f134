// The mounts of disks and file servers that have no other such mount beneath them. A walk lists
// each of these on a thread of its own. No member touches a file system, so none can hang, and a
// wrong answer only costs time.
#pragma once

#include <map>
#include <string_view>

#include "io/mounts.h"

namespace dragon {

class StorageMounts {
 public:
  // Relative paths start from `directory`, which is absolute.
  StorageMounts(const MountTable& table, const std::string& directory);

  bool empty() const { return by_prefix_.empty(); }
  // The mount that a path is on, to judge by its spelling. Null if it is none of these.
  const Mount* containing(std::string_view path) const;
  // `directory` is absolute, and has no symbolic links.
  std::vector<const Mount*> beneath(const std::string& directory) const;

 private:
  // By the absolute and the relative path of the mount point, with a slash at the end.
  std::map<std::string, Mount, std::less<>> by_prefix_;
};

}  // namespace dragon
