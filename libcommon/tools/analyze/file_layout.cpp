#include "tools/analyze/file_layout.h"

#include <algorithm>

#include "base/io_watchdog.h"

namespace dragon::analyze {

FileLayout::FileLayout(const File& file, Opener& opener, FileSystems& file_systems)
    : file_(file), opener_(opener) {
  try {
    if (file.kind != FileKind::regular) return;
    file_system_ = file_systems.index_of(file, opener);
    const FileSystem& file_system = file_systems.all()[file_system_];
    may_be_shared_ = file_system.can_share;
    may_be_inline_ =
        file_system.inlines_small_files && file.identity.size <= file_system.block_bytes;
  } catch (const InputError&) {
    descriptor_.emplace();
  }
}

u64 FileLayout::hole_bytes_in(size_t spec, ByteRange range) {
  if (!file_.may_have_holes || !descriptor()) return 0;
  Holes& holes = holes_.try_emplace(spec, descriptor().get(), file_.identity.size).first->second;
  return holes.bytes_in(range.begin, range.size());
}

std::vector<DiskExtent> FileLayout::extents_in(ByteRange range) {
  const WatchedCall call(file_.path);
  if (file_.kind != FileKind::regular || !descriptor()) return {};
  std::optional<std::vector<DiskExtent>> extents = extents_of(descriptor(), range);
  if (extents && !is_flushed_ && may_be_outdated(*extents)) {
    is_flushed_ = true;
    extents = extents_of(descriptor(), range, Flush::first);
  }
  return std::move(extents).value_or(std::vector<DiskExtent>());
}

// Until a write reaches the disk, the map can show it as preallocated space, or as the shared
// blocks that it replaces, and does not show that it will be inline. Any other extent counts the
// same before and after. Flushing every file would make a tree that was just copied ten times
// slower to analyse.
bool FileLayout::may_be_outdated(std::span<const DiskExtent> extents) const {
  return std::ranges::any_of(extents, [&](const DiskExtent& extent) {
    return extent.is_preallocated() || extent.is_shared() ||
           (may_be_inline_ && !extent.is_inline());
  });
}

const Descriptor& FileLayout::descriptor() {
  try {
    return descriptor_ ? *descriptor_ : descriptor_.emplace(opener_.open(file_));
  } catch (const InputError&) {
    return descriptor_.emplace();
  }
}

}  // namespace dragon::analyze
