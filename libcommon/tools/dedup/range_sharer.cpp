#include "tools/dedup/range_sharer.h"

#include <fcntl.h>
#include <linux/fs.h>
#include <sys/ioctl.h>

#include <array>

#include "base/io_watchdog.h"
#include "tools/dedup/mapping.h"

namespace dragon::dedup {
namespace {

using End = Sharing::End;

struct SharingFailure {
  End end;
  InputError error{};
};

// The source or the destination, open for reading. Its errors are thrown as SharingFailure.
class Side {
 public:
  Side(const File& file, End failure, Storage& storage)
      : file_(file), failure_(failure), storage_(storage) {
    attempt([&] { descriptor_ = Opener(storage.root()).open_keeping_access_time(file); });
    require_unchanged();
  }

  int descriptor() const { return descriptor_.get(); }
  u64 bytes_within(ByteRange range) const {
    return std::min(range.end, file_.identity.size) - range.begin;
  }

  void require_unchanged() const {
    attempt([&] { require_as_listed(descriptor_, file_); });
  }

  std::vector<DiskExtent> written_extents(ByteRange range) const {
    std::vector<DiskExtent> extents;
    attempt([&] { extents = required_extents_of(descriptor_, range); });
    return written_parts(extents, range);
  }

  // The kernel compares in the page cache. It would read what is not there one page at a time,
  // with both files locked.
  void load(ByteRange range) const {
    constexpr u64 kReadBytes = 256 * kKiB;
    Device& device = storage_.device_of(file_);
    std::vector<u8> buffer(std::min(kReadBytes, bytes_within(range)));
    for (; range.begin < std::min(range.end, file_.identity.size); range.begin += buffer.size()) {
      const std::span<u8> part =
          std::span(buffer).first(std::min<u64>(buffer.size(), bytes_within(range)));
      device.throttle(part.size());
      const Device::ReadSlot slot(device);
      attempt([&] {
        const int error = read_at(descriptor(), range.begin, part);
        if (error == 0) return;
        require_as_listed(descriptor_, file_);
        throw InputError::from_errno(error);
      });
    }
  }

  void unload(ByteRange range) const {
    ::posix_fadvise(descriptor(), static_cast<off_t>(range.begin), static_cast<off_t>(range.size()),
                    POSIX_FADV_DONTNEED);
  }

 private:
  void attempt(const std::function<void()>& calls) const try {
    const WatchedCall watched(file_.path);
    calls();
  } catch (const InputError& error) {
    throw SharingFailure{failure_, error};
  }

  const File& file_;
  End failure_;
  Storage& storage_;
  Descriptor descriptor_;
};

class Attempt {
 public:
  Attempt(Sharing& sharing, Storage& storage, u64 block_bytes, std::mutex& shared_blocks_mutex)
      : sharing_(sharing),
        storage_(storage),
        block_bytes_(block_bytes),
        shared_blocks_mutex_(shared_blocks_mutex) {}

  // Unshared extents that follow each other take one call. A shared one gets a call of its own,
  // since the next may be the last use of the same blocks.
  void run() {
    const std::vector<DiskExtent> parts = parts_to_release(sharing_.match.range);
    for (auto first = parts.begin(); first != parts.end();) {
      auto end = first + 1;
      while (end != parts.end() && !end->is_shared() && (end - 1)->is_followed_by_like(*end)) ++end;
      share({first, end});
      first = end;
    }
  }

 private:
  std::vector<DiskExtent> parts_to_release(ByteRange range) const {
    const Match match = sharing_.match.part(range);
    return unshared_parts(match, destination_.written_extents(range),
                          written_parts(source_extents_, match.source_range()));
  }

  void share(std::vector<DiskExtent> parts) {
    const Match match = sharing_.match.part({parts.front().range.begin, parts.back().range.end});
    source_.load(match.source_range());
    destination_.load(match.range);
    std::unique_lock lock(shared_blocks_mutex_, std::defer_lock);
    if (parts.front().is_shared()) {
      lock.lock();
      parts = parts_to_release(match.range);
    }
    // Each pass starts further on, or is the last.
    while (!parts.empty()) {
      const ByteRange asked{parts.front().range.begin, match.range.end};
      const std::optional<SharingFailure> failure = call(match.part(asked));
      std::vector<DiskExtent> left = parts_to_release(asked);
      destination_.require_unchanged();
      const u64 reached = left.empty() ? asked.end : left.front().range.begin;
      for (const DiskExtent& part : written_parts(parts, {asked.begin, reached}))
        sharing_.released.push_back(part);
      if (failure || reached == asked.begin) return explain(failure, asked);
      parts = std::move(left);
    }
    if (!storage_.settings().is_direct) return;
    source_.unload(match.source_range());
    destination_.unload(match.range);
  }

  // `bytes_deduped` is not looked at: it gives the full length even if nothing was shared.
  std::optional<SharingFailure> call(const Match& match) const {
    alignas(file_dedupe_range)
        std::array<char, sizeof(file_dedupe_range) + sizeof(file_dedupe_range_info)>
            room{};
    auto* const request = reinterpret_cast<file_dedupe_range*>(room.data());
    request->src_offset = match.source_start;
    request->src_length = destination_.bytes_within(match.range);
    request->dest_count = 1;
    file_dedupe_range_info& destination = request->info[0];
    destination.dest_fd = destination_.descriptor();
    destination.dest_offset = match.range.begin;
    const WatchedCall watched(sharing_.destination.path);
    const int status =
        ::ioctl(source_.descriptor(), FIDEDUPERANGE, request) == 0 ? destination.status : -errno;
    if (status == FILE_DEDUPE_RANGE_SAME) return {};
    return status < 0 ? SharingFailure{End::refused, InputError::from_errno(-status)}
                      : SharingFailure{End::differs};
  }

  // Before Linux 5.6, the last block of a file is not shared unless it is full.
  void explain(const std::optional<SharingFailure>& failure, ByteRange asked) const {
    source_.require_unchanged();
    if (failure) throw SharingFailure(*failure);
    if (asked.begin == 0 || destination_.bytes_within(asked) >= block_bytes_)
      throw SharingFailure{End::no_effect};
  }

  Sharing& sharing_;
  Storage& storage_;
  u64 block_bytes_;
  std::mutex& shared_blocks_mutex_;
  Side source_{sharing_.source, End::source_failed, storage_};
  Side destination_{sharing_.destination, End::destination_failed, storage_};
  std::vector<DiskExtent> source_extents_ = source_.written_extents(sharing_.match.source_range());
};

}  // namespace

void RangeSharer::share(Sharing& sharing) try {
  Attempt(sharing, storage_, block_bytes_, shared_blocks_mutex_).run();
} catch (const SharingFailure& failure) {
  sharing.end = failure.end;
  sharing.error = failure.error;
}

}  // namespace dragon::dedup
