// Where a file's data lies on its disk, from the FIEMAP ioctl. Any thread may call these.
#pragma once

#include <optional>

#include "base/descriptor.h"
#include "model/ranges.h"

namespace dragon {

struct DiskExtent {
  bool operator==(const DiskExtent&) const = default;

  ByteRange range;   // In the file.
  u64 position = 0;  // Of its start, on the disk.
  u32 flags = 0;     // FIEMAP_EXTENT_*, without FIEMAP_EXTENT_LAST.
};

// All the extents that overlap the range, in order. Nullopt if the file system does not say.
std::optional<std::vector<DiskExtent>> extents_of(const Descriptor& file, ByteRange range);

// The position on the disk, in bytes, of the first data at or after `offset`. Nullopt if there is
// none, or if the file system does not say.
std::optional<u64> disk_position_of(const Descriptor& file, u64 offset);

// Whether any of the range is stored compressed, or inside the file system's metadata. Also true if
// that is unknown.
bool has_encoded_extent(const Descriptor& file, ByteRange range);

}  // namespace dragon
