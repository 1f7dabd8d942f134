#include "io/device.h"

#include <algorithm>

namespace dragon {

Device::ReadSlot::ReadSlot(Device& device) : device_(device) {
  ++device_.active_;
  if (device_.readers_max_ == 0) return;
  std::unique_lock lock(device_.mutex_);
  device_.slot_freed_.wait(lock, [&] { return device_.readers_ < device_.readers_max_; });
  ++device_.readers_;
}

Device::ReadSlot::~ReadSlot() {
  --device_.active_;
  if (device_.readers_max_ == 0) return;
  const std::lock_guard lock(device_.mutex_);
  --device_.readers_;
  device_.slot_freed_.notify_one();
}

bool Device::throttle(size_t bytes, const std::atomic<bool>& is_cancelled) {
  if (rate_ == 0 || bytes == 0) return true;
  // A reader that wakes late may catch up by this much.
  constexpr std::chrono::milliseconds kCatchUpMax{4};
  std::unique_lock lock(mutex_);
  next_read_time_ = std::max(next_read_time_, Clock::now() - kCatchUpMax) +
                    ticks(Seconds(static_cast<double>(bytes) / static_cast<double>(rate_)));
  ++active_;
  throttling_stopped_.wait_until(lock, Clock::time_point(next_read_time_),
                                 [&] { return !is_throttling_ || is_cancelled; });
  --active_;
  return !is_cancelled;
}

void Device::wake_cancelled() {
  const std::lock_guard lock(mutex_);
  throttling_stopped_.notify_all();
}

void Device::stop_throttling() {
  const std::lock_guard lock(mutex_);
  is_throttling_ = false;
  throttling_stopped_.notify_all();
}

}  // namespace dragon
