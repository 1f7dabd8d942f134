// Moving averages of a worker's or a link's speed while it is busy. The caller supplies the time.
// One thread at a time may use a meter.
#pragma once

#include <cmath>
#include <optional>

#include "base/units.h"

namespace dragon {

// Bytes divided by busy time. Both decay exponentially, so the rate reflects the last few seconds
// however many tasks the worker runs at once.
class RateMeter {
 public:
  // The worker was idle until `now`.
  void resume(Clock::time_point now) { since_ = now; }

  void record(u64 bytes, Clock::time_point now) {
    constexpr double kMemorySeconds = 2;
    const double elapsed = Seconds(now - since_).count();
    const double kept = std::exp(-elapsed / kMemorySeconds);
    bytes_ = bytes_ * kept + static_cast<double>(bytes);
    seconds_ = seconds_ * kept + elapsed;
    since_ = now;
  }

  // Nothing until a task has been timed.
  std::optional<double> bytes_per_second() const {
    if (bytes_ <= 0 || seconds_ <= 0) return {};
    return bytes_ / seconds_;
  }

 private:
  Clock::time_point since_;
  double bytes_ = 0;
  double seconds_ = 0;
};

// Seconds spent for each byte, over about the last twenty samples.
class CostMeter {
 public:
  void record(u64 bytes, Seconds cost) {
    constexpr double kKept = 0.95;
    bytes_ = bytes_ * kKept + static_cast<double>(bytes);
    seconds_ = seconds_ * kKept + cost.count();
    ++samples_;
  }

  u64 samples() const { return samples_; }
  double seconds_per_byte() const { return bytes_ > 0 ? seconds_ / bytes_ : 0; }

 private:
  double bytes_ = 0;
  double seconds_ = 0;
  u64 samples_ = 0;
};

}  // namespace dragon
