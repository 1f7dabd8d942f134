#include "base/cgroup.h"

#include <algorithm>
#include <fstream>

#include "base/machine.h"

namespace dragon {
namespace {

// Returns nullopt for "no limit" (`max` or -1) and for a missing file.
std::optional<u64> number_in(const std::string& path, size_t word = 0) {
  std::ifstream file(path);
  std::string text;
  for (size_t i = 0; i <= word; ++i) file >> text;
  return file ? parse_count(text) : std::nullopt;
}

void lower_limit(std::optional<u64>& limit, std::optional<u64> other) {
  if (other) limit = std::min(limit.value_or(*other), *other);
}

void lower_cpu_limit(std::optional<u64>& processors, std::optional<u64> quota,
                     std::optional<u64> period) {
  if (quota && period && *period != 0) lower_limit(processors, divide_up(*quota, *period));
}

}  // namespace

// Reads each level from the mount's root down to the process's own cgroup. That also covers a
// container, whose own cgroup may be mounted as the root.
CgroupLimits CgroupLimits::read(const std::string& membership, const std::string& mounts) {
  CgroupLimits limits;
  std::ifstream groups(membership);
  for (std::string id, controllers, group; std::getline(groups, id, ':') &&
                                           std::getline(groups, controllers, ':') &&
                                           std::getline(groups, group);) {
    const auto has = [&](const std::string& name) {
      return ("," + controllers + ",").find("," + name + ",") != std::string::npos;
    };
    if (group != "/") group += '/';
    for (size_t slash = 0; (slash = group.find('/', slash)) != std::string::npos;) {
      const std::string path = group.substr(0, ++slash);
      const auto number = [&](const char* mount, const char* file, size_t word = 0) {
        return number_in(std::string(mounts).append(mount).append(path).append(file), word);
      };
      if (controllers.empty()) {
        lower_cpu_limit(limits.processors, number("", "cpu.max"), number("", "cpu.max", 1));
        lower_limit(limits.memory_bytes, number("", "memory.max"));
        lower_limit(limits.memory_bytes, number("", "memory.high"));
      }
      if (has("cpu")) {
        lower_cpu_limit(limits.processors, number("/cpu", "cpu.cfs_quota_us"),
                        number("/cpu", "cpu.cfs_period_us"));
      }
      if (has("memory"))
        lower_limit(limits.memory_bytes, number("/memory", "memory.limit_in_bytes"));
    }
  }
  return limits;
}

}  // namespace dragon
