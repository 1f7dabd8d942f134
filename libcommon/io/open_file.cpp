#include "io/open_file.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/uio.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>

#include "base/buffer.h"
#include "base/io_watchdog.h"
#include "base/limits.h"
#include "io/extents.h"
#include "io/write_barrier.h"

namespace dragon {
namespace {

// After a read has failed, its range is read again in pieces of this size. One bad sector is then
// reported as 32K, or as 64K if it lies across two pieces.
constexpr u64 kDamagePieceBytes = 32 * kKiB;
// Stands in for an errno value if the file ends before or after its listed size.
constexpr int kWrongSize = -1;

u64 aligned_up(u64 bytes) { return divide_up<u64>(bytes, kDirectAlignment) * kDirectAlignment; }

// The errors that concern some sectors, and not the whole file. Besides EIO, they are those that
// the block layer, ext4, XFS and ZFS give for a bad medium or a wrong checksum.
bool is_media_error(int error_number) {
  return error_number == EIO || error_number == ENODATA || error_number == EILSEQ ||
         error_number == EBADMSG || error_number == EUCLEAN || error_number == EBADE;
}

}  // namespace

OpenFile::OpenFile(const File& file, Opener& opener, const StorageSettings& settings,
                   const DeviceInfo& device, bool reads_holes)
    : listed_(file), identity_(file.identity) {
  const bool is_direct =
      settings.is_direct && file.identity.size != 0 && device.kind != DeviceKind::memory;
  if (settings.has_untrusted_paths) opener.examine_again(file);
  open(opener, is_direct, settings.keeps_access_times);

  // For a small file the check in verify() is enough: pread fails on a FIFO or a directory.
  if (settings.relocated || file.identity.size > limits::kBlockBytesMin) {
    const struct stat status = status_of(descriptor_);
    if (settings.relocated) {
      const FileIdentity found = identity_of(status);
      identity_ = {found.device, found.inode, file.identity.size, file.identity.modified,
                   found.changed};
    }
    require_unchanged(status);
    skips_holes_ = dragon::may_have_holes(status) && !reads_holes;
    ::posix_fadvise(descriptor_.get(), 0, 0, POSIX_FADV_SEQUENTIAL);
  }
  if (file.kind == FileKind::regular) wait_for_writes(descriptor_, identity_);
  if (is_direct) bypass_cache(device);
  WatchedCall::note_progress();
}

// O_DIRECT is given to open(), since mergerfs ignores it in fcntl().
void OpenFile::open(Opener& opener, bool is_direct, bool keeps_access_time) {
  try {
    if (is_direct) descriptor_ = opener.open_keeping_access_time(listed_, O_DIRECT);
    is_direct_ = is_direct;
  } catch (const InputError& error) {
    if (error.error_number != EINVAL) throw;
  }
  if (descriptor_) return;
  descriptor_ = is_direct || keeps_access_time ? opener.open_keeping_access_time(listed_)
                                               : opener.open(listed_);
}

// Some file systems accept O_DIRECT and read from the page cache anyway. Only then, or if they
// refuse it, are cached pages evicted. Btrfs decides by extent. The others, such as ext4 with
// data=journal, decide by file, and show it by allowing a read that is not aligned.
void OpenFile::bypass_cache(const DeviceInfo& device) {
  must_bypass_cache_ = true;
  if (!is_direct_) return evict({});
  if (!device.is_local || listed_.kind != FileKind::regular) return;
  checks_extents_ = device.file_system == "btrfs";
  if (checks_extents_) return;
  const auto allows_unaligned_read = [&](off_t offset) {
    u8 byte = 0;
    return offset >= 0 && ::pread(descriptor_.get(), &byte, 1, offset) == 1;
  };
  // A hole can be read in any way, so the test is repeated at the first data.
  if (allows_unaligned_read(0) && allows_unaligned_read(::lseek(descriptor_.get(), 0, SEEK_DATA)))
    evict({});
}

// mincore() calls every page resident if the caller neither owns the file nor may write it. The
// file is then read through the cache.
void OpenFile::bypass_cache_if_cold(ByteRange range) {
  constexpr u64 kSamples = 8;
  const auto page_bytes = static_cast<u64>(::sysconf(_SC_PAGESIZE));
  void* const mapping = ::mmap(nullptr, range.end, PROT_READ, MAP_SHARED, descriptor_.get(), 0);
  if (mapping == MAP_FAILED) return;
  u64 cached = 0;
  for (u64 i = 0; i < kSamples; ++i) {
    const u64 offset = range.begin + (range.end - range.begin) / kSamples * i;
    u8 state = 1;
    ::mincore(static_cast<u8*>(mapping) + offset / page_bytes * page_bytes, 1, &state);
    cached += state & 1;
  }
  ::munmap(mapping, range.end);
  if (2 * cached < kSamples)
    is_direct_ = ::fcntl(descriptor_.get(), F_SETFL, O_DIRECT | O_NONBLOCK) == 0;
}

// An empty range stands for the whole file. Dirty pages cannot be evicted, so they are written.
void OpenFile::evict(ByteRange range) const {
  const auto offset = static_cast<off_t>(range.begin);
  const auto length = static_cast<off_t>(range.end - range.begin);
  ::sync_file_range(
      descriptor_.get(), offset, length,
      SYNC_FILE_RANGE_WAIT_BEFORE | SYNC_FILE_RANGE_WRITE | SYNC_FILE_RANGE_WAIT_AFTER);
  ::posix_fadvise(descriptor_.get(), offset, length, POSIX_FADV_DONTNEED);
}

size_t OpenFile::read(u64 offset, size_t bytes, std::span<u8> room) {
  const u64 end = offset + bytes;
  const size_t hole_bytes = zero_leading_hole(offset, room.first(bytes));
  if (hole_bytes == bytes && bytes != 0) return 0;
  const auto room_at = [start = offset, room](u64 at) { return room.subspan(at - start); };
  offset += hole_bytes;

  int error = 0;
  const bool was_direct = is_direct_;
  if (was_direct) {
    if (checks_extents_ && has_encoded_extent(descriptor_, {offset, end}))
      evict({offset - offset % kDirectAlignment, aligned_up(end)});
    error = read_direct(descriptor_, offset, end - offset, room_at(offset));
    if (error == EINVAL) {  // The device needs a larger alignment.
      ::fcntl(descriptor_.get(), F_SETFL, ::fcntl(descriptor_.get(), F_GETFL) & ~O_DIRECT);
      if (must_bypass_cache_) evict({});
      is_direct_ = false;
    }
  }
  if (!was_direct || error == EINVAL)
    error = read_buffered(offset, room_at(offset).first(end - offset), 0);
  WatchedCall::note_progress();
  if (error == 0) return bytes - hole_bytes;

  verify();
  if (error == kWrongSize) throw InputError{InputError::Kind::wrong_size};
  if (!is_media_error(error) || offset == end) throw InputError::from_errno(error);
  throw find_damage(offset, room_at(offset).first(end - offset), error);
}

OpenFile::Cached OpenFile::read_if_cached(u64 offset, std::span<u8> buffer) {
  const size_t hole_bytes = zero_leading_hole(offset, buffer);
  if (hole_bytes == buffer.size() && hole_bytes != 0) return Cached::yes;
  offset += hole_bytes;
  const int error = read_buffered(offset, buffer.subspan(hole_bytes), RWF_NOWAIT);
  return error == 0 ? Cached::yes : error == EOPNOTSUPP ? Cached::unknown : Cached::no;
}

// Later holes are left for read(2) to fill. SEEK_HOLE would find them, but it scans all the extents
// up to the next hole, however far away that is.
size_t OpenFile::zero_leading_hole(u64 offset, std::span<u8> buffer) const {
  if (!skips_holes_) return 0;
  const off_t data = ::lseek(descriptor_.get(), static_cast<off_t>(offset), SEEK_DATA);
  const u64 hole_end = data < 0 && errno == ENXIO ? identity_.size : std::max<off_t>(data, 0);
  const size_t bytes = std::min<u64>(buffer.size(), hole_end - std::min(hole_end, offset));
  std::fill_n(buffer.begin(), bytes, 0);
  return bytes;
}

int OpenFile::read_buffered(u64& offset, std::span<u8> buffer, int flags) const {
  // The last read asks for one extra byte, to detect a file that is longer than its listed size.
  u8 excess = 0;
  const int parts = offset + buffer.size() == identity_.size ? 2 : 1;
  while (true) {
    const std::array<iovec, 2> into{{{buffer.data(), buffer.size()}, {&excess, 1}}};
    const ssize_t got =
        ::preadv2(descriptor_.get(), into.data(), parts, static_cast<off_t>(offset), flags);
    if (got == static_cast<ssize_t>(buffer.size())) return 0;
    if (got < 0 && errno != EINTR) return errno;
    if (got == 0 || got > static_cast<ssize_t>(buffer.size())) return kWrongSize;
    const size_t count = std::max<ssize_t>(got, 0);
    offset += count;
    buffer = buffer.subspan(count);
  }
}

int OpenFile::read_direct(const Descriptor& file, u64& offset, size_t bytes,
                          std::span<u8> room) const {
  const u64 start = offset - offset % kDirectAlignment;
  const u64 end = offset + bytes;
  const size_t length = aligned_up(end) - start;
  const bool is_aligned = start == offset && room.size() >= length &&
                          reinterpret_cast<uintptr_t>(room.data()) % kDirectAlignment == 0;
  const Buffer copy = is_aligned ? Buffer() : Buffer(length);
  u8* const into = is_aligned ? room.data() : copy.bytes().data();

  int error = 0;
  u64 reached = start;
  while (reached < end && error == 0) {
    const ssize_t got = ::pread(file.get(), into + (reached - start), start + length - reached,
                                static_cast<off_t>(reached));
    if (got < 0 && errno != EINTR) error = errno;
    reached += std::max<ssize_t>(got, 0);
    if (got == 0 || reached > identity_.size || (reached < end && reached % kDirectAlignment != 0))
      error = kWrongSize;
  }
  reached = std::clamp(reached, offset, end);
  if (!is_aligned) std::copy_n(into + (offset - start), reached - offset, room.begin());
  offset = reached;
  return error;
}

// Reads each piece once. After four bad pieces in a row, it goes on backwards from the end, and
// takes everything between them and the next bad piece to be bad too.
InputError OpenFile::find_damage(u64 offset, std::span<u8> buffer, int error_number) {
  // The page cache reads whole folios, which may be much larger than a piece.
  const Descriptor direct(
      ::open(("/proc/self/fd/" + std::to_string(descriptor_.get())).c_str(),
             O_RDONLY | O_CLOEXEC | O_DIRECT | (::fcntl(descriptor_.get(), F_GETFL) & O_NOATIME)));
  const ByteRange whole{offset, offset + buffer.size()};
  const auto can_read = [&](u64 begin, u64 end) {
    if (has_failed_too_often()) return false;
    const std::span<u8> piece = buffer.subspan(begin - whole.begin, end - begin);
    const int error = direct || is_direct_
                          ? read_direct(direct ? direct : descriptor_, begin, piece.size(), piece)
                          : read_buffered(begin, piece, 0);
    WatchedCall::note_progress();
    failed_reads_ += error != 0 ? 1 : 0;
    return error == 0;
  };

  ++failed_reads_;
  InputError damage = InputError::from_errno(error_number);
  u64 front = whole.begin;
  for (int bad_in_a_row = 0; front < whole.end && bad_in_a_row < 4;) {
    const u64 end = std::min(whole.end, (front / kDamagePieceBytes + 1) * kDamagePieceBytes);
    bad_in_a_row = can_read(front, end) ? 0 : bad_in_a_row + 1;
    if (bad_in_a_row != 0) damage.ranges.add(front, end);
    front = end;
  }
  for (u64 back = whole.end; back > front;) {
    const u64 begin = (back - 1) / kDamagePieceBytes * kDamagePieceBytes;
    if (!can_read(begin, back)) {
      damage.ranges.add(front, back);
      break;
    }
    back = begin;
  }
  // A read that fails once and then succeeds is still a sign of a failing disk.
  if (damage.ranges.empty()) damage.ranges.add(whole.begin, whole.end);
  for (const auto& [begin, end] : damage.ranges.all())
    std::ranges::fill(buffer.subspan(begin - whole.begin, end - begin), 0);
  return damage;
}

bool OpenFile::has_failed_too_often() const { return failed_reads_ >= limits::kFailedReadsMax; }

void OpenFile::verify() const { require_unchanged(status_of(descriptor_)); }

void OpenFile::require_unchanged(const struct stat& status) const {
  // A device node's timestamps do not reflect its content, so compare only its number and size.
  const bool same = listed_.kind == FileKind::block_device
                        ? S_ISBLK(status.st_mode) && status.st_rdev == identity_.device &&
                              device_size(descriptor_) == identity_.size
                        : S_ISREG(status.st_mode) && identity_of(status) == identity_;
  if (!same) throw InputError{InputError::Kind::changed};
}

}  // namespace dragon
