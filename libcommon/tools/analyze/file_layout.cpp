#include "tools/analyze/file_layout.h"

#include "base/io_watchdog.h"

namespace dragon::analyze {

FileLayout::FileLayout(const File& file, Opener& opener, FileSystems& file_systems)
    : file_(file), opener_(opener) {
  try {
    if (file.kind != FileKind::regular) return;
    file_system_ = file_systems.index_of(file, opener);
    may_be_shared_ = file_systems.all()[file_system_].can_share;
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
  return extents_of(descriptor(), range).value_or(std::vector<DiskExtent>());
}

const Descriptor& FileLayout::descriptor() {
  try {
    return descriptor_ ? *descriptor_ : descriptor_.emplace(opener_.open(file_));
  } catch (const InputError&) {
    return descriptor_.emplace();
  }
}

}  // namespace dragon::analyze
