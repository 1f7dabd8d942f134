#include "io/storage.h"

#include <fcntl.h>
#include <sys/resource.h>
#include <sys/uio.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>

#include "base/limits.h"
#include "io/write_barrier.h"

namespace dragon {
namespace {

// A thread prefetches this many files at once. Spans longer than kSpanAheadBytesMax are left to the
// kernel's readahead, which does better on them.
constexpr size_t kFilesAheadMax = 32;
constexpr u64 kSpanAheadBytesMax = 512 * kKiB;
// Reads with O_DIRECT start and end at multiples of this.
constexpr size_t kDirectAlignment = 4 * kKiB;

class ActiveReader {
 public:
  explicit ActiveReader(std::atomic<unsigned>& count) : count_(count) {
    count_.fetch_add(1, std::memory_order_relaxed);
  }
  ActiveReader(const ActiveReader&) = delete;
  ActiveReader& operator=(const ActiveReader&) = delete;
  ~ActiveReader() { count_.fetch_sub(1, std::memory_order_relaxed); }

 private:
  std::atomic<unsigned>& count_;
};

}  // namespace

Disk& Storage::disk(u64 device) {
  const std::lock_guard lock(mutex_);
  if (const auto known = disks_.find(device); known != disks_.end()) return known->second;
  const bool rotational = is_rotational(device);
  const unsigned readers = settings_.readers != 0 ? settings_.readers : rotational ? 1 : 0;
  return disks_.try_emplace(device, rotational, readers).first->second;
}

std::vector<Storage::DiskSummary> Storage::disks() const {
  const std::lock_guard lock(mutex_);
  std::vector<DiskSummary> summaries;
  for (const auto& [device, disk] : disks_)
    summaries.push_back({device, disk.rotational(), disk.readers_max()});
  return summaries;
}

void Storage::throttle(const Disk& disk, size_t bytes) {
  if (settings_.rate == 0) return;
  std::unique_lock lock(mutex_);
  // A reader that wakes late may catch up by this much.
  constexpr std::chrono::milliseconds kCatchUpMax{4};
  Clock::time_point& next_read_time =
      next_read_time_.try_emplace(&disk, Clock::now()).first->second;
  next_read_time = std::max(next_read_time, Clock::now() - kCatchUpMax) +
                   ticks(Seconds(static_cast<double>(bytes) / static_cast<double>(settings_.rate)));
  throttling_stopped_.wait_until(lock, Clock::time_point(next_read_time),
                                 [&] { return !is_throttling_; });
}

void Storage::stop_throttling() {
  const std::lock_guard lock(mutex_);
  is_throttling_ = false;
  throttling_stopped_.notify_all();
}

void Reader::prefetch(const Task& task, const Span& next) {
  const std::span<const Span> rest(&next, std::to_address(task.spans.end()));
  const StorageSettings& settings = storage_.settings();
  // The first file shows what kind of disk this is, and whether its data is cached.
  if ((task.spans.size() - rest.size()) % kFilesAheadMax != 1 || last_disk_ == nullptr ||
      last_disk_->readers_max() != 0 || settings.rate != 0 || settings.is_direct ||
      !had_disk_reads())
    return;
  const ActiveReader active(storage_.active_readers_);
  for (const Span& span : rest.first(std::min(rest.size(), kFilesAheadMax))) {
    if (span.inline_data || span.length == 0 || span.length > kSpanAheadBytesMax) continue;
    try {
      if (settings.has_untrusted_paths) opener_.examine_again(*span.file);
      ::posix_fadvise(opener_.open(*span.file).get(), static_cast<off_t>(span.offset),
                      static_cast<off_t>(span.length), POSIX_FADV_WILLNEED);
    } catch (const InputError&) {
      // Ignored here: the same error is reported when the file is opened for reading.
    }
  }
}

OpenFile Reader::open(const File& file, u64 order, u64 end, bool reads_holes) {
  const ActiveReader active(storage_.active_readers_);
  OpenFile opened;
  opened.listed_ = &file;
  opened.identity_ = file.identity;
  opened.order_ = order;
  const bool relocated = storage_.settings().relocated;
  // open() seeks too, so take the disk's read slot first.
  if (!relocated) acquire_read_slot(disk_of(file.identity.device), order);
  if (storage_.settings().has_untrusted_paths) opener_.examine_again(file);
  opened.descriptor_ = opener_.open(file);

  // For a small file the check in close() is enough: pread fails on a FIFO or a directory.
  if (relocated || file.identity.size > limits::kBlockBytesMin) {
    const struct stat status = status_of(opened.descriptor_);
    if (relocated) {
      const FileIdentity found = identity_of(status);
      opened.identity_ = {found.device, found.inode, file.identity.size, file.identity.modified,
                          found.changed};
    }
    require_unchanged(opened, status);
    if (may_have_holes(status) && !reads_holes)
      opened.holes_.emplace(opened.descriptor_.get(), file.identity.size);
    ::posix_fadvise(opened.descriptor_.get(), 0, 0, POSIX_FADV_SEQUENTIAL);
  }
  if (file.kind == FileKind::regular) wait_for_writes(opened.descriptor_, opened.identity_);
  opened.disk_ = &disk_of(opened.identity_.device);
  opened.wanted_end_ = std::min(end, file.identity.size);
  if (storage_.settings().is_direct && file.identity.size != 0) {
    opened.is_direct_ = ::fcntl(opened.descriptor_.get(), F_SETFL, O_DIRECT | O_NONBLOCK) == 0;
    // If the file system has no O_DIRECT, evict the file from the page cache instead.
    if (!opened.is_direct_)
      ::posix_fadvise(opened.descriptor_.get(), 0, static_cast<off_t>(opened.wanted_end_),
                      POSIX_FADV_DONTNEED);
  }
  return opened;
}

void Reader::read(OpenFile& file, u64 offset, std::span<u8> buffer) {
  const ActiveReader active(storage_.active_readers_);
  if (!file.holes_) return read_data(file, offset, buffer);
  while (!buffer.empty()) {
    const Holes::Run run = file.holes_->run_at(offset);
    const auto part = buffer.first(std::min<u64>(buffer.size(), run.end - offset));
    if (run.is_hole) {
      std::fill(part.begin(), part.end(), 0);
    } else {
      read_data(file, offset, part);
    }
    offset += part.size();
    buffer = buffer.subspan(part.size());
  }
}

// Probes the page cache with RWF_NOWAIT. mincore() would be exact, but for a file that the caller
// may not write it reports every page as resident.
void Reader::try_mapping(OpenFile& file, u64 offset, u64 end) const {
  const auto is_cached = [&](u64 at) {
    u8 byte = 0;
    const iovec into{&byte, 1};
    return ::preadv2(file.descriptor_.get(), &into, 1, static_cast<off_t>(at), RWF_NOWAIT) == 1;
  };
  const bool must_use_read =
      has_read_slot() || storage_.settings().rate != 0 || storage_.settings().is_direct;
  if (!must_use_read && !file.holes_ && is_cached(offset) && is_cached(end - 1))
    file.mapping_ = Mapping::make(file.descriptor_.get(), offset, end);
}

void Reader::close(OpenFile file) {
  require_unchanged(file);
  if (file.mapping_ && file.mapping_->had_bus_error()) throw InputError::from_errno(EIO);
}

void Reader::release_read_slot() {
  if (slot_disk_ != nullptr)
    std::exchange(slot_disk_, nullptr)->leave(std::exchange(missed_cache_, false));
}

// Whether this thread has made the kernel read from storage since the last call.
bool Reader::had_disk_reads() {
  rusage usage{};
  return ::getrusage(RUSAGE_THREAD, &usage) == 0 &&
         std::exchange(blocks_fetched_, usage.ru_inblock) != usage.ru_inblock;
}

Disk& Reader::disk_of(u64 device) {
  if (last_disk_ == nullptr || device != last_device_) {
    last_disk_ = &storage_.disk(device);
    last_device_ = device;
  }
  return *last_disk_;
}

// A reader has at most one read slot, so readers cannot deadlock.
void Reader::acquire_read_slot(Disk& disk, u64 order) {
  if (slot_disk_ == &disk) return;
  release_read_slot();
  if (!disk.limits_readers()) return;
  disk.enter(order);
  slot_disk_ = &disk;
}

void Reader::read_data(OpenFile& file, u64 offset, std::span<u8> buffer) {
  Disk& disk = *file.disk_;
  acquire_read_slot(disk, file.order_);
  if (file.is_direct_) return read_directly(file, offset, buffer);
  storage_.throttle(disk, buffer.size());
  // The last read asks for one extra byte, to detect a file that is longer than its listed size.
  u8 excess = 0;
  const int parts = offset + buffer.size() == file.identity_.size ? 2 : 1;
  int flags = disk.readers_max() != 0 && !missed_cache_ ? RWF_NOWAIT : 0;
  while (true) {
    const std::array<iovec, 2> into{{{buffer.data(), buffer.size()}, {&excess, 1}}};
    const ssize_t got =
        ::preadv2(file.descriptor_.get(), into.data(), parts, static_cast<off_t>(offset), flags);
    const int error = errno;
    if (got == static_cast<ssize_t>(buffer.size())) return;

    if (got > 0 && got < static_cast<ssize_t>(buffer.size())) {
      offset += static_cast<u64>(got);
      buffer = buffer.subspan(static_cast<size_t>(got));
    } else if (flags == 0 && (got >= 0 || error != EINTR)) {
      require_unchanged(file);
      const ByteRange wanted{offset, offset + buffer.size()};
      if (got < 0) throw InputError::from_errno(error, wanted);
      throw InputError{InputError::Kind::wrong_size, 0, wanted};
    }
    if (std::exchange(flags, 0) != 0) {
      disk.note_cache_miss();
      acquire_read_slot(disk, file.order_);
      missed_cache_ = has_read_slot();
    }
  }
}

void Reader::read_directly(OpenFile& file, u64 offset, std::span<u8> buffer) {
  while (!buffer.empty()) {
    if (offset >= file.ahead_offset_ + file.ahead_.bytes.size()) {
      file.ahead_ = {};
      file.ahead_offset_ = offset - offset % kDirectAlignment;
      const std::shared_ptr<Buffer> into = direct_buffers_.take();
      const u64 end = file.holes_ ? std::min(file.wanted_end_, file.holes_->run_at(offset).end)
                                  : file.wanted_end_;
      const size_t wanted = std::min<u64>(
          into->bytes().size(),
          divide_up<u64>(end - file.ahead_offset_, kDirectAlignment) * kDirectAlignment);
      storage_.throttle(*file.disk_, wanted);
      const ssize_t got = ::pread(file.descriptor_.get(), into->bytes().data(), wanted,
                                  static_cast<off_t>(file.ahead_offset_));
      const int error = errno;
      if (got < 0 && error == EINVAL) {
        // The device needs another alignment.
        file.is_direct_ = false;
        ::fcntl(file.descriptor_.get(), F_SETFL, O_NONBLOCK);
        ::posix_fadvise(file.descriptor_.get(), 0, 0, POSIX_FADV_DONTNEED);
        return read_data(file, offset, buffer);
      }
      if (got < 0 || file.ahead_offset_ + static_cast<u64>(got) <= offset) {
        require_unchanged(file);
        throw InputError::from_errno(got < 0 ? error : EIO,
                                     ByteRange{offset, std::min(end, file.ahead_offset_ + wanted)});
      }
      file.ahead_ = {into, into->bytes().first(static_cast<size_t>(got))};
      file.disk_->note_cache_miss();
      missed_cache_ = has_read_slot();
    }
    const std::span<const u8> ready = file.ahead_.bytes.subspan(offset - file.ahead_offset_);
    const size_t count = std::min(ready.size(), buffer.size());
    std::copy_n(ready.begin(), count, buffer.begin());
    offset += count;
    buffer = buffer.subspan(count);
  }
}

void Reader::require_unchanged(const OpenFile& file) {
  require_unchanged(file, status_of(file.descriptor_));
}

void Reader::require_unchanged(const OpenFile& file, const struct stat& status) {
  // A device node's timestamps do not reflect its content, so compare only its number and size.
  const bool same = file.listed_->kind == FileKind::block_device
                        ? S_ISBLK(status.st_mode) && status.st_rdev == file.identity_.device &&
                              device_size(file.descriptor_) == file.identity_.size
                        : S_ISREG(status.st_mode) && identity_of(status) == file.identity_;
  if (!same) throw InputError{InputError::Kind::changed};
}

}  // namespace dragon
