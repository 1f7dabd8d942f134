// What is known of a storage device: what was detected, and what was measured while reading it.
#pragma once

#include <string>
#include <string_view>

#include "base/units.h"

namespace dragon {

enum class DeviceKind : u8 {
  rotational,
  solid_state,
  memory,   // tmpfs
  unknown,  // A virtual disk, NFS, FUSE, ZFS: whatever sysfs says nothing useful about.
};

constexpr std::string_view name_of(DeviceKind kind) {
  return kind == DeviceKind::rotational    ? "rotational"
         : kind == DeviceKind::solid_state ? "solid-state"
         : kind == DeviceKind::memory      ? "memory"
                                           : "unknown";
}

struct DeviceInfo {
  // The same for all the partitions, subvolumes and datasets of one disk, array or pool.
  std::string key;
  std::string name;  // Of the disk or the array, or else the mount point.
  u64 number = 0;    // The st_dev of the first file that was found on it.
  std::string file_system;
  DeviceKind kind = DeviceKind::unknown;
  unsigned spindles = 0;  // The spinning disks beneath it.
  // Whether the kernel reads it into the page cache itself, and so can say what is cached. That
  // excludes NFS, FUSE and ZFS.
  bool is_local = false;
  // Whether a file keeps its inode number when the file system is mounted again.
  bool has_stable_inodes = false;
};

// These count only what went through the device's queue, and not what workers found in the cache.
struct QueueStats {
  double bytes_per_second() const {
    return bytes != 0 ? static_cast<double>(bytes) / busy.count() : 0;
  }

  unsigned depth = 0;  // The reads that may be in flight at present.
  u64 request_bytes = 0;
  u64 bytes = 0;
  Seconds busy{};  // The time with at least one request in flight.
};

struct DeviceStats {
  DeviceInfo info;
  QueueStats queue;
};

}  // namespace dragon
