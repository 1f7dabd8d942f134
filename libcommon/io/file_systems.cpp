#include "io/file_systems.h"

#include <linux/btrfs.h>
#include <linux/fs.h>
#include <linux/magic.h>
#include <sys/ioctl.h>
#include <sys/vfs.h>

#include <algorithm>
#include <array>

#include "base/io_watchdog.h"
#include "io/extents.h"
#include "io/mounts.h"

namespace dragon {
namespace {

// Older kernel headers lack these.
constexpr u32 kSmb2Magic = 0xfe534d42;
constexpr u32 kCifsMagic = 0xff534d42;
constexpr u32 kBcachefsMagic = 0xca451a4e;

// Reflinks are a feature that mkfs.xfs may have left out. The structure and the two numbers are
// those of XFS_IOC_FSGEOMETRY_V1 in xfs_fs.h, which is not among the kernel's public headers.
bool xfs_has_reflinks(const Descriptor& file) {
  struct Geometry {
    std::array<u32, 23> before_flags;
    u32 flags;
    std::array<u64, 2> after_flags;
  } geometry{};
  constexpr u32 kReflinkFlag = 1U << 20;
  return ::ioctl(file.get(), _IOR('X', 100, Geometry), &geometry) == 0 &&
         (geometry.flags & kReflinkFlag) != 0;
}

bool can_share_data(const Descriptor& file, u32 type) {
  switch (type) {
    case BTRFS_SUPER_MAGIC:
      return true;
    case XFS_SUPER_MAGIC:
      return xfs_has_reflinks(file);
    case EXT4_SUPER_MAGIC:
    case kSmb2Magic:
    case kCifsMagic:
      return false;
    default:
      // A request with no destinations changes nothing.
      file_dedupe_range nothing{};
      return extents_of(file, {0, 1}) && ::ioctl(file.get(), FIDEDUPERANGE, &nothing) == 0;
  }
}

FileSystem file_system_of(const Descriptor& file, u64 device) {
  constexpr u64 kUsualBlockBytes = 4 * kKiB;
  struct statfs status {};
  if (::fstatfs(file.get(), &status) != 0) throw InputError::from_errno(errno);
  const auto type = static_cast<u32>(status.f_type);
  const MountTable mounts = MountTable::read();
  const Mount* const mount = mounts.containing(absolute_path_of(file));
  FileSystem found{.key = std::to_string(device),
                   .name = mount != nullptr ? mount->point + " (" + mount->type + ")" : "",
                   .can_share = can_share_data(file, type),
                   .frees_only_whole_extents = type == BTRFS_SUPER_MAGIC || type == kBcachefsMagic,
                   .inlines_small_files = type == BTRFS_SUPER_MAGIC};
  found.block_bytes = found.can_share ? static_cast<u64>(status.f_bsize) : kUsualBlockBytes;
  // Each subvolume has an st_dev of its own.
  if (btrfs_ioctl_fs_info_args info{};
      type == BTRFS_SUPER_MAGIC && ::ioctl(file.get(), BTRFS_IOC_FS_INFO, &info) == 0)
    found.key = to_hex(info.fsid);
  return found;
}

}  // namespace

size_t FileSystems::index_of(const File& file, Opener& opener) {
  const u64 device = file.identity.device;
  if (const auto known = by_device_.find(device); known != by_device_.end()) return known->second;
  const WatchedCall call(file.path);
  FileSystem found = file_system_of(opener.open(file), device);
  if (found.name.empty()) found.name = "the file system of " + file.path;
  const size_t index = std::ranges::find(all_, found.key, &FileSystem::key) - all_.begin();
  if (index == all_.size()) all_.push_back(std::move(found));
  return by_device_[device] = index;
}

}  // namespace dragon
