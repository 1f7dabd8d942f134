// Chooses how many reads to keep in flight on one device, and how large to make them, from how long
// they take. It has no I/O or clock.
//
// From time to time it tries twice the depth, or half, for a short period. It keeps a higher depth
// if the throughput rose, and a lower one if the throughput did not fall. A trial that fails makes
// the next one come later.
#pragma once

#include "base/limits.h"
#include "model/device_info.h"

namespace dragon {

class DepthPolicy {
 public:
  struct Settings {
    // `readers` is --readers, which fixes the depth, or 0.
    static Settings for_device(const DeviceInfo& device, unsigned readers, unsigned depth_max);

    unsigned first_depth;
    unsigned depth_min;
    unsigned depth_max;
    Clock::duration period;  // The shortest time over which the throughput is measured.
    unsigned periods_to_first_trial;
  };

  struct Completion {
    u64 bytes;
    bool opened_file;
    Clock::duration latency;
    bool was_queue_full;  // If not, something other than the depth limits the throughput.
  };

  explicit DepthPolicy(const Settings& settings);

  unsigned depth() const { return depth_; }
  u64 request_bytes() const { return request_bytes_; }

  void record(const Completion& completion, Clock::time_point now);

 private:
  void end_period(double throughput, double kept_min, bool was_queue_full);
  bool start_trial();

  Settings settings_;
  unsigned depth_;
  u64 request_bytes_;

  unsigned proven_depth_;  // It differs from `depth_` during a trial.
  double proven_throughput_ = 0;
  bool tries_more_ = true;
  unsigned periods_to_trial_;
  unsigned periods_between_trials_ = 1;

  // The current period. It starts once the reads from before a change of depth have ended.
  unsigned completions_to_skip_ = 1;
  Clock::time_point period_start_;
  u64 work_ = 0;
  unsigned completions_ = 0;
  unsigned completions_when_full_ = 0;
};

// Puts opening a file and reading bytes on one scale.
constexpr u64 work_of(u64 bytes, bool opened_file) { return bytes + (opened_file ? 64 * kKiB : 0); }

}  // namespace dragon
