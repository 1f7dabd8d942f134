// The CPU and memory limits of this process's cgroups, v1 or v2. Each is the lowest among its own
// cgroup and the ancestors. Any thread may read them.
#pragma once

#include <optional>
#include <string>

#include "kernels/word.h"

namespace dragon {

struct CgroupLimits {
  static CgroupLimits read(const std::string& membership = "/proc/self/cgroup",
                           const std::string& mounts = "/sys/fs/cgroup");

  std::optional<u64> processors;  // The quota, rounded up.
  std::optional<u64> memory_bytes;
};

}  // namespace dragon
