#include "io/device_detection.h"

#include <fmt/core.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>

#include <algorithm>
#include <filesystem>
#include <set>

#include "base/machine.h"

namespace dragon {
namespace {

namespace fs = std::filesystem;

// Deeper than any real stack of partitions, arrays and mappings.
constexpr int kStackDepthMax = 16;

// Returns the sysfs directory of the disk or the array that holds all of a block device, or an
// empty path. Adds the physical disks beneath it to `disks`.
fs::path whole_device(const fs::path& link, std::set<fs::path>& disks, int depth = 0) {
  std::error_code error;
  fs::path device = fs::canonical(link, error);
  if (error || depth > kStackDepthMax) return {};
  if (fs::exists(device / "partition", error))
    return whole_device(device.parent_path(), disks, depth + 1);

  std::set<fs::path> members;
  for (fs::directory_iterator member(device / "slaves", error), end; member != end;
       member.increment(error))
    members.insert(whole_device(member->path(), disks, depth + 1));
  if (members.empty()) disks.insert(device);
  return members.size() == 1 ? *members.begin() : device;
}

DeviceKind kind_of_disk(const fs::path& disk) {
  // virtio and Xen disks report rotational=1 regardless of the storage behind them.
  const std::string path = disk.string();
  if (path.find("/virtio") != std::string::npos || path.find("/vbd-") != std::string::npos)
    return DeviceKind::unknown;
  return first_line_of(disk / "queue/rotational") == "1" ? DeviceKind::rotational
                                                         : DeviceKind::solid_state;
}

// Btrfs gives its files anonymous device numbers, so only the mount names its disk.
u64 block_device_of(u64 number, const Mount* mount) {
  struct stat status {};
  const bool has_source = major(number) == 0 && mount != nullptr &&
                          mount->source.starts_with("/dev/") &&
                          ::stat(mount->source.c_str(), &status) == 0 && S_ISBLK(status.st_mode);
  return has_source ? status.st_rdev : number;
}

}  // namespace

DeviceInfo detect_device(u64 number, const Mount* mount, const std::string& sysfs) {
  const u64 block = block_device_of(number, mount);
  const u64 identity = major(block) == 0 && mount != nullptr ? mount->device : block;
  DeviceInfo info{.key = fmt::format("{}:{}", major(identity), minor(identity)), .number = number};
  info.name = mount != nullptr ? mount->point : info.key;
  const std::string& type = info.file_system = mount != nullptr ? mount->type : "";

  const std::set<std::string> kWithStableInodes{"ext2", "ext3", "ext4", "xfs",   "btrfs",
                                                "zfs",  "f2fs", "jfs",  "tmpfs", "bcachefs"};
  info.has_stable_inodes = kWithStableInodes.contains(type);
  if (type == "zfs") {
    info.key = info.name = mount->source.substr(0, mount->source.find('/'));
    return info;
  }
  if (type == "tmpfs" || type == "ramfs" || type == "rootfs") info.kind = DeviceKind::memory;
  info.is_local =
      !type.starts_with("fuse") && (major(block) != 0 || type == "btrfs" || type == "overlay" ||
                                    info.kind == DeviceKind::memory);

  std::set<fs::path> disks;
  const fs::path whole = whole_device(fmt::format("{}/dev/block/{}", sysfs, info.key), disks);
  if (whole.empty()) return info;
  info.key = whole;
  info.name = whole.filename();
  std::multiset<DeviceKind> kinds;
  for (const fs::path& disk : disks) kinds.insert(kind_of_disk(disk));
  info.spindles = static_cast<unsigned>(kinds.count(DeviceKind::rotational));
  if (info.spindles != 0) info.kind = DeviceKind::rotational;
  if (kinds.count(DeviceKind::solid_state) == disks.size()) info.kind = DeviceKind::solid_state;
  return info;
}

}  // namespace dragon
