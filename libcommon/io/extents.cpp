#include "io/extents.h"

#include <linux/fiemap.h>
#include <linux/fs.h>
#include <sys/ioctl.h>

#include <algorithm>
#include <array>

namespace dragon {
namespace {

// The first extents that overlap the range, up to `Count` of them.
template <size_t Count>
std::optional<std::vector<fiemap_extent>> extents_in(const Descriptor& file, ByteRange range,
                                                     Flush flush = Flush::never) {
  alignas(fiemap) std::array<char, sizeof(fiemap) + Count * sizeof(fiemap_extent)> room{};
  auto* const map = reinterpret_cast<fiemap*>(room.data());
  map->fm_start = range.begin;
  map->fm_length = range.end - range.begin;
  map->fm_flags = flush == Flush::first ? FIEMAP_FLAG_SYNC : 0;
  map->fm_extent_count = Count;
  if (::ioctl(file.get(), FS_IOC_FIEMAP, map) != 0) return {};
  return std::vector(map->fm_extents, map->fm_extents + map->fm_mapped_extents);
}

}  // namespace

bool DiskExtent::is_written() const {
  return (flags & (FIEMAP_EXTENT_UNWRITTEN | FIEMAP_EXTENT_NOT_ALIGNED)) == 0;
}
bool DiskExtent::is_preallocated() const { return (flags & FIEMAP_EXTENT_UNWRITTEN) != 0; }
bool DiskExtent::is_inline() const { return (flags & FIEMAP_EXTENT_DATA_INLINE) != 0; }
bool DiskExtent::is_shared() const { return (flags & FIEMAP_EXTENT_SHARED) != 0; }
bool DiskExtent::is_compressed() const { return (flags & FIEMAP_EXTENT_ENCODED) != 0; }

DiskExtent DiskExtent::part(ByteRange within) const {
  const ByteRange both{std::max(range.begin, within.begin), std::min(range.end, within.end)};
  return {both, position + (is_compressed() ? 0 : both.begin - range.begin), flags};
}

bool DiskExtent::starts_in_same_block_as(const DiskExtent& other) const {
  return position == other.position && ((flags | other.flags) & FIEMAP_EXTENT_UNKNOWN) == 0;
}

std::optional<std::vector<DiskExtent>> extents_of(const Descriptor& file, ByteRange range,
                                                  Flush flush) {
  constexpr size_t kCount = 256;
  std::vector<DiskExtent> all;
  while (range.begin < range.end) {
    const auto extents = extents_in<kCount>(file, range, flush);
    if (!extents) return {};
    for (const fiemap_extent& extent : *extents) {
      all.push_back({{extent.fe_logical, extent.fe_logical + extent.fe_length},
                     extent.fe_physical,
                     extent.fe_flags & ~u32{FIEMAP_EXTENT_LAST}});
    }
    if (extents->size() < kCount || all.back().range.end <= range.begin) break;
    range.begin = all.back().range.end;
  }
  return all;
}

std::vector<DiskExtent> required_extents_of(const Descriptor& file, ByteRange range, Flush flush) {
  std::optional<std::vector<DiskExtent>> extents = extents_of(file, range, flush);
  if (!extents) throw InputError::from_errno(errno);
  return std::move(*extents);
}

std::vector<DiskExtent> written_parts(std::span<const DiskExtent> extents, ByteRange range) {
  std::vector<DiskExtent> parts;
  const auto is_before = [&](const DiskExtent& extent) { return extent.range.end <= range.begin; };
  for (auto extent = std::ranges::partition_point(extents, is_before);
       range.size() != 0 && extent != extents.end() && extent->range.begin < range.end; ++extent) {
    if (extent->is_written()) parts.push_back(extent->part(range));
  }
  return parts;
}

u64 bytes_in(std::span<const DiskExtent> extents, bool (DiskExtent::*is_counted)() const) {
  u64 bytes = 0;
  for (const DiskExtent& extent : extents)
    bytes += (extent.*is_counted)() ? extent.range.size() : 0;
  return bytes;
}

std::optional<u64> disk_position_of(const Descriptor& file, u64 offset) {
  const auto extents = extents_in<1>(file, {offset, FIEMAP_MAX_OFFSET});
  if (!extents || extents->empty()) return {};
  const fiemap_extent& first = extents->front();
  return first.fe_physical + (offset - std::min<u64>(offset, first.fe_logical));
}

bool has_encoded_extent(const Descriptor& file, ByteRange range) {
  constexpr size_t kCount = 256;
  const auto extents = extents_in<kCount>(file, range);
  return !extents || std::ranges::any_of(*extents, [](const fiemap_extent& extent) {
    return (extent.fe_flags & (FIEMAP_EXTENT_ENCODED | FIEMAP_EXTENT_DATA_INLINE)) != 0;
  });
}

}  // namespace dragon
