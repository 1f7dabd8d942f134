#include "io/disk.h"

#include <fmt/core.h>
#include <sys/sysmacros.h>

#include <filesystem>

#include "base/machine.h"

namespace dragon {
namespace {

namespace fs = std::filesystem;

// Deeper than any real stack of partitions, arrays and mappings.
constexpr int kDepthMax = 16;

bool has_rotational_disk(const fs::path& link, int depth) {
  std::error_code error;
  const fs::path device = fs::canonical(link, error);
  if (error || depth > kDepthMax) return false;
  if (fs::exists(device / "partition", error))
    return has_rotational_disk(device.parent_path(), depth + 1);

  bool is_stacked = false;
  for (fs::directory_iterator lower(device / "slaves", error), end; lower != end;
       lower.increment(error)) {
    if (has_rotational_disk(lower->path(), depth + 1)) return true;
    is_stacked = true;
  }
  // virtio and Xen disks report rotational=1 regardless of the storage behind them.
  const std::string path = device.string();
  const bool is_virtual =
      path.find("/virtio") != std::string::npos || path.find("/vbd-") != std::string::npos;
  return !is_stacked && !is_virtual && first_line_of(device / "queue/rotational") == "1";
}

}  // namespace

bool is_rotational(u64 device, const std::string& sysfs) {
  return has_rotational_disk(fmt::format("{}/dev/block/{}:{}", sysfs, major(device), minor(device)),
                             0);
}

void Disk::enter(u64 order) {
  std::unique_lock lock(mutex_);
  const auto place = waiting_.insert(order);
  changed_.wait(lock,
                [&] { return !cold_ || (readers_ < readers_max_ && waiting_.begin() == place); });
  waiting_.erase(place);
  ++readers_;
  changed_.notify_all();
}

void Disk::leave(bool missed_cache) {
  const std::lock_guard lock(mutex_);
  cold_ = missed_cache;
  --readers_;
  changed_.notify_all();
}

}  // namespace dragon
