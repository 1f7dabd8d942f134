// Where a file's data lies on its disk, from the FIEMAP ioctl. Any thread may call these.
#pragma once

#include <optional>

#include "base/descriptor.h"
#include "model/input_error.h"

namespace dragon {

struct DiskExtent {
  bool operator==(const DiskExtent&) const = default;

  // Whether it has data in blocks of its own: it is neither preallocated nor inside the metadata.
  bool is_written() const;
  bool is_preallocated() const;
  bool is_inline() const;
  // Whether another file, a snapshot or another part of this file uses its blocks too.
  bool is_shared() const;
  // If so, all its parts have the position of the whole, and its size on the disk is unknown.
  bool is_compressed() const;

  // What lies in `within`, which must overlap it.
  DiskExtent part(ByteRange within) const;
  bool starts_in_same_block_as(const DiskExtent& other) const;
  // Whether `next` follows in the file without a gap, and both or neither are shared.
  bool is_followed_by_like(const DiskExtent& next) const {
    return range.end == next.range.begin && is_shared() == next.is_shared();
  }

  ByteRange range;   // In the file.
  u64 position = 0;  // Of its start, on the disk.
  u32 flags = 0;     // FIEMAP_EXTENT_*, without FIEMAP_EXTENT_LAST.
};

// Data that is only in the page cache has no position yet, or still shows as what it replaces.
enum class Flush : bool { never, first };

// All the extents that overlap the range, in order. Nullopt if the file system does not say.
std::optional<std::vector<DiskExtent>> extents_of(const Descriptor& file, ByteRange range,
                                                  Flush flush = Flush::never);
// The same, but throws InputError in that case.
std::vector<DiskExtent> required_extents_of(const Descriptor& file, ByteRange range,
                                            Flush flush = Flush::never);

// These two take extents in order. The first gives the written ones, cut to the range.
std::vector<DiskExtent> written_parts(std::span<const DiskExtent> extents, ByteRange range);
u64 bytes_in(std::span<const DiskExtent> extents, bool (DiskExtent::*is_counted)() const);

// The position on the disk, in bytes, of the first data at or after `offset`. Nullopt if there is
// none, or if the file system does not say.
std::optional<u64> disk_position_of(const Descriptor& file, u64 offset);

// Whether any of the range is stored compressed, or inside the file system's metadata. Also true if
// that is unknown.
bool has_encoded_extent(const Descriptor& file, ByteRange range);

}  // namespace dragon
