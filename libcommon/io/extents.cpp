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
std::optional<std::vector<fiemap_extent>> extents_in(const Descriptor& file, ByteRange range) {
  alignas(fiemap) std::array<char, sizeof(fiemap) + Count * sizeof(fiemap_extent)> room{};
  auto* const map = reinterpret_cast<fiemap*>(room.data());
  map->fm_start = range.begin;
  map->fm_length = range.end - range.begin;
  map->fm_extent_count = Count;
  if (::ioctl(file.get(), FS_IOC_FIEMAP, map) != 0) return {};
  return std::vector(map->fm_extents, map->fm_extents + map->fm_mapped_extents);
}

}  // namespace

std::optional<std::vector<DiskExtent>> extents_of(const Descriptor& file, ByteRange range) {
  constexpr size_t kCount = 256;
  std::vector<DiskExtent> all;
  while (range.begin < range.end) {
    const auto extents = extents_in<kCount>(file, range);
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
