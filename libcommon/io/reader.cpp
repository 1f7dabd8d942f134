#include "io/reader.h"

#include <cerrno>

#include "base/io_watchdog.h"

namespace dragon {
namespace {

// Moving a device's files to the Loader and back costs more than waiting for a few reads. So a
// thread waits for one miss for each so many hits, and can save up for a run of misses.
constexpr unsigned kHitsPerMiss = 32;
constexpr unsigned kSavedHitsMax = 64 * kHitsPerMiss;

[[noreturn]] void give_up_on_cache(Device& device) {
  device.set_cached(false);
  throw InputError{InputError::Kind::not_cached};
}

}  // namespace

Reader::Handle Reader::open(const File& file, ReadMode mode, bool reads_holes) {
  Handle handle;
  handle.listed_ = &file;
  handle.may_wait_ = mode != ReadMode::cached;
  Device& device = *(handle.device_ = &devices_.device_of(file));
  if (std::exchange(last_device_, &device) != &device) saved_hits_ = 0;
  // Without RWF_NOWAIT, a miss shows only afterwards. A file that was listed on this machine has
  // its inode in the cache.
  if (!handle.may_wait_ &&
      (!device.is_cached() || (device.lacks_nowait() && has_read_from_disk()) ||
       (settings_.relocated && opener_.root().needs_storage_for_lookup(file.path))))
    give_up_on_cache(device);

  const WatchedCall call(file.path, &device);
  std::optional<Device::ReadSlot> slot;
  if (handle.may_wait_) slot.emplace(device);
  handle.file_ = std::make_unique<OpenFile>(file, opener_, settings_, device.info(), reads_holes);
  return handle;
}

void Reader::read(Handle& handle, u64 offset, std::span<u8> buffer) {
  Device& device = *handle.device_;
  if (!handle.may_wait_ && !device.lacks_nowait()) {
    const OpenFile::Cached cached = handle.file_->read_if_cached(offset, buffer);
    if (cached == OpenFile::Cached::yes) return note_hits(1);
    if (cached == OpenFile::Cached::unknown) {
      device.note_lack_of_nowait();
    } else if (saved_hits_ >= kHitsPerMiss && device.info().kind != DeviceKind::rotational) {
      saved_hits_ -= kHitsPerMiss;
    } else {
      handle.file_->verify();
      give_up_on_cache(device);
    }
  }
  const auto read_data = [&] {
    const WatchedCall call(handle.listed_->path, &device);
    std::optional<Device::ReadSlot> slot;
    if (device.info().kind != DeviceKind::memory) slot.emplace(device);
    return handle.file_->read(offset, buffer.size(), buffer);
  };
  try {
    device.throttle(read_data());
  } catch (const InputError& error) {
    // The Loader can find all of the damage, and read past it.
    if (!handle.may_wait_ && !error.ranges.empty()) give_up_on_cache(device);
    throw;
  }
}

// Probes the page cache with RWF_NOWAIT. mincore() would be exact, but for a file that the caller
// may not write it reports every page as resident.
void Reader::try_mapping(Handle& handle, u64 offset, u64 end) {
  OpenFile& file = *handle.file_;
  const auto is_cached = [&](u64 at) {
    u8 byte = 0;
    return file.read_if_cached(at, {&byte, 1}) == OpenFile::Cached::yes;
  };
  if (settings_.rate == 0 && !settings_.is_direct && !file.may_have_holes() && is_cached(offset) &&
      is_cached(end - 1))
    handle.mapping_ = Mapping::make(file.descriptor().get(), offset, end);
  if (handle.mapping_) note_hits(kHitsPerMiss);
}

void Reader::note_hits(unsigned count) {
  saved_hits_ = std::min(saved_hits_ + count, kSavedHitsMax);
}

void Reader::close(Handle handle) {
  const WatchedCall call(handle.listed_->path, handle.device_);
  handle.file_->verify();
  if (!handle.mapping_ || !handle.mapping_->had_bus_error()) return;
  // The Loader can find out which sectors are bad.
  if (!handle.may_wait_) give_up_on_cache(*handle.device_);
  throw InputError::from_errno(EIO);
}

// Whether this thread has made the kernel read from a disk since the last call.
bool Reader::has_read_from_disk() {
  const ThreadUsage before = std::exchange(usage_, ThreadUsage::now());
  return usage_.blocks_read != before.blocks_read;
}

}  // namespace dragon
