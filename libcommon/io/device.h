// One storage device, as shared by all the threads that read it. It applies --rate and --readers,
// and records whether its data seems to be in the page cache.
#pragma once

#include <atomic>
#include <condition_variable>
#include <mutex>

#include "model/device_info.h"

namespace dragon {

class Device {
 public:
  // Held during each system call that may reach the device. It waits if --readers are at work.
  class ReadSlot {
   public:
    explicit ReadSlot(Device& device);
    ReadSlot(const ReadSlot&) = delete;
    ReadSlot& operator=(const ReadSlot&) = delete;
    ~ReadSlot();

   private:
    Device& device_;
  };

  // `readers` and `rate` are 0 for no limit.
  Device(DeviceInfo info, unsigned readers, u64 rate, bool is_cached)
      : info_(std::move(info)), readers_max_(readers), rate_(rate), is_cached_(is_cached) {}

  const DeviceInfo& info() const { return info_; }

  // While this is true, workers read the device's files for themselves. The first of them to miss
  // the cache clears it, and the Loader sets it again after a long run of hits.
  bool is_cached() const { return is_cached_.load(std::memory_order_relaxed); }
  void set_cached(bool is_cached) { is_cached_ = is_cached; }
  // Whether the file system refuses RWF_NOWAIT, as tmpfs and overlayfs do.
  bool lacks_nowait() const { return lacks_nowait_.load(std::memory_order_relaxed); }
  void note_lack_of_nowait() { lacks_nowait_ = true; }

  // Waits until the rate allows `bytes` more bytes. Returns false if it was cancelled first.
  bool throttle(size_t bytes, const std::atomic<bool>& is_cancelled = false);
  // To be called after setting such a flag.
  void wake_cancelled();
  // Ends all such waits, now and later, so that threads can stop.
  void stop_throttling();

  // Whether some thread holds a ReadSlot, or is waiting for one or for the rate.
  bool is_being_read() const { return active_.load(std::memory_order_relaxed) != 0; }

 private:
  DeviceInfo info_;
  unsigned readers_max_;
  u64 rate_;
  std::atomic<bool> is_cached_;
  std::atomic<bool> lacks_nowait_ = false;
  std::atomic<unsigned> active_ = 0;

  std::mutex mutex_;  // Guards the rest.
  std::condition_variable slot_freed_;
  std::condition_variable throttling_stopped_;
  unsigned readers_ = 0;
  bool is_throttling_ = true;
  Clock::time_point next_read_time_ = Clock::now();
};

}  // namespace dragon
