// Decides when to start GPUs that the user did not ask for: once the workers at hand are expected
// to be the limit for long enough to repay the start. The caller supplies the time.
#pragma once

#include "base/timeouts.h"

namespace dragon {

class GpuStartPolicy {
 public:
  struct Observation {
    bool has_work_for_a_gpu;  // Such a task is waiting, because the other workers are full.
    double bytes_per_second;  // Of those workers, or 0 if that is not known yet.
    u64 bytes_left;           // As far as it is known.
    bool has_all_input;
  };

  // Call it whenever something has changed, from the first task on.
  bool should_start(const Observation& seen, Clock::time_point now) {
    if (!began_) began_ = now;
    if (was_limit_) as_limit_ += now - last_;
    was_limit_ = seen.has_work_for_a_gpu;
    last_ = now;

    const Seconds elapsed = now - *began_;
    Seconds left(seen.bytes_per_second > 0
                     ? static_cast<double>(seen.bytes_left) / seen.bytes_per_second
                     : 0);
    // Input of unknown length is taken to go on for as long as it has already.
    if (!seen.has_all_input) left += elapsed;
    const double share = as_limit_ / (elapsed + kSampleMin);
    return (share > kShareMin ? share * left : Seconds()) >= timeouts().gpu_payback;
  }

 private:
  // Added to the elapsed time, so that the first few tasks do not decide.
  static constexpr Seconds kSampleMin{0.05};
  // Slow storage also makes tasks wait now and then, since its data comes in bursts.
  static constexpr double kShareMin = 0.25;

  std::optional<Clock::time_point> began_;
  Clock::time_point last_;
  bool was_limit_ = false;
  Seconds as_limit_{};
};

}  // namespace dragon
