#include "tools/audit/direct_file.h"

#include <bit>

#include "base/io_watchdog.h"
#include "io/extents.h"

namespace dragon::audit {

DirectFile::DirectFile(Storage& storage, const std::string& prefix, const std::string& path)
    : DirectFile(storage, Opener(storage.root()), {prefix + path, prefix.size()}) {}

DirectFile::DirectFile(Storage& storage, Opener opener, const File& unexamined)
    : file_(opener.examine_again(unexamined)),
      device_(storage.device_of(file_)),
      open_(file_, opener, storage.settings(), device_.info(), true) {}

// st_blksize is the record size on ZFS, and a transfer size on network file systems.
u64 DirectFile::block_bytes() const {
  struct stat status {};
  if (::fstat(open_.descriptor().get(), &status) != 0) throw InputError::from_errno(errno);
  return std::clamp<u64>(std::bit_floor(static_cast<u64>(status.st_blksize)), kDirectAlignment,
                         1 * kMiB);
}

ByteRanges DirectFile::read(ByteRange range, std::span<u8> room) {
  constexpr u64 kStepBytes = 1 * kMiB;
  const u64 end = std::clamp(size(), range.begin, range.end);
  ByteRanges unreadable;
  for (u64 offset = range.begin; offset < end; offset += kStepBytes) {
    const size_t bytes = std::min(kStepBytes, end - offset);
    device_.throttle(bytes);
    try {
      const WatchedCall call(file_.path);
      open_.read(offset, bytes, room.subspan(offset - range.begin));
    } catch (const InputError& error) {
      if (error.ranges.empty()) throw;
      for (const ByteRange& bad : error.ranges.all()) unreadable.add(bad.begin, bad.end);
    }
  }
  std::ranges::fill(room.subspan(end - range.begin, range.end - end), 0);
  return unreadable;
}

bool DirectFile::is_same_file_as(const DirectFile& other) const {
  const std::optional<std::string> key = identity_key_at(open_.descriptor().get());
  return key && key == identity_key_at(other.open_.descriptor().get());
}

bool DirectFile::shares_extents_with(const DirectFile& other, ByteRange range) const {
  const auto extents = extents_of(open_.descriptor(), range);
  return device_.info().key == other.device_.info().key && extents && !extents->empty() &&
         extents->front().position != 0 && extents == extents_of(other.open_.descriptor(), range);
}

}  // namespace dragon::audit
