#include "engine/load/depth_policy.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <utility>

namespace dragon {
namespace {

using namespace std::chrono_literals;

constexpr u64 kRequestBytesMin = 128 * kKiB;
constexpr u64 kRequestBytesMax = 4 * kMiB;
// Requests grow while they take less than the first, and shrink when they take more than the
// second.
constexpr auto kShortLatency = 250ms;
constexpr auto kLongLatency = 2s;
// Twice the depth must give this much more throughput, and half the depth must keep this much.
constexpr double kGainMin = 1.08;
constexpr double kKeptMin = 0.99;
// If reads wait this long, a lower depth is kept even at a small loss. Otherwise noise would keep
// it from crossing a range in which only the latency changes.
constexpr auto kQueuedLatency = 20ms;
constexpr double kKeptMinIfQueued = 0.9;
constexpr unsigned kPeriodsBetweenTrialsMax = 64;
constexpr unsigned kPeriodCompletionsMin = 8;

}  // namespace

// A spinning disk starts with one read for each spindle, since a second makes it seek. It still
// gets trials, though rarely: a RAID controller shows many disks as one.
DepthPolicy::Settings DepthPolicy::Settings::for_device(const DeviceInfo& device, unsigned readers,
                                                        unsigned depth_max) {
  if (readers != 0) return {std::min(readers, depth_max), readers, readers, 1s, 1};
  depth_max = std::min(depth_max, limits::kDeviceDepthMax);
  if (device.kind == DeviceKind::rotational)
    return {std::min(device.spindles, depth_max), 1, depth_max, 200ms, 16};
  return {std::min(16U, depth_max), 1, depth_max, 25ms, 1};
}

DepthPolicy::DepthPolicy(const Settings& settings)
    : settings_(settings),
      depth_(settings.first_depth),
      request_bytes_(kRequestBytesMin),
      proven_depth_(depth_),
      periods_to_trial_(settings.periods_to_first_trial),
      periods_between_trials_(settings.periods_to_first_trial) {}

void DepthPolicy::record(const Completion& completion, Clock::time_point now) {
  if (completion.bytes >= request_bytes_ && completion.latency < kShortLatency)
    request_bytes_ = std::min(2 * request_bytes_, kRequestBytesMax);
  if (completion.latency > kLongLatency)
    request_bytes_ =
        std::max(std::min(request_bytes_, std::bit_floor(completion.bytes / 2)), kRequestBytesMin);

  if (completions_to_skip_ != 0) {
    --completions_to_skip_;
    period_start_ = now;
    return;
  }
  work_ += work_of(completion.bytes, completion.opened_file);
  completions_when_full_ += completion.was_queue_full ? 1 : 0;
  if (++completions_ < std::max(kPeriodCompletionsMin, 2 * depth_) ||
      now - period_start_ < settings_.period)
    return;

  const unsigned old_depth = depth_;
  const Seconds length = now - std::exchange(period_start_, now);
  const bool is_queued = length * depth_ / completions_ > kQueuedLatency;
  end_period(static_cast<double>(work_) / length.count(), is_queued ? kKeptMinIfQueued : kKeptMin,
             2 * completions_when_full_ > completions_);
  work_ = completions_ = completions_when_full_ = 0;
  if (depth_ != old_depth) completions_to_skip_ = old_depth;
}

void DepthPolicy::end_period(double throughput, double kept_min, bool was_queue_full) {
  if (depth_ == proven_depth_) {
    // The storage or the files have changed, so what earlier trials showed no longer holds.
    if (proven_throughput_ != 0 && std::abs(std::log2(throughput / proven_throughput_)) > 1) {
      proven_throughput_ = throughput;
      periods_between_trials_ = settings_.periods_to_first_trial;
      periods_to_trial_ = std::min(periods_to_trial_, periods_between_trials_);
    }
    proven_throughput_ =
        proven_throughput_ == 0 ? throughput : (proven_throughput_ + throughput) / 2;
    if (!was_queue_full || --periods_to_trial_ != 0) return;
    if (start_trial()) return;
    tries_more_ = !tries_more_;
    if (start_trial()) return;
  } else if (throughput >= proven_throughput_ * (tries_more_ ? kGainMin : kept_min)) {
    proven_depth_ = depth_;
    proven_throughput_ = throughput;
    periods_between_trials_ = 1;
    if (was_queue_full && start_trial()) return;
  } else {
    depth_ = proven_depth_;
    tries_more_ = !tries_more_;
    periods_between_trials_ = std::min(2 * periods_between_trials_, kPeriodsBetweenTrialsMax);
  }
  periods_to_trial_ = periods_between_trials_;
}

// Returns false if the depth is at its limit in that direction.
bool DepthPolicy::start_trial() {
  if (settings_.depth_min >= settings_.depth_max) return false;
  depth_ =
      std::clamp(tries_more_ ? 2 * depth_ : depth_ / 2, settings_.depth_min, settings_.depth_max);
  return depth_ != proven_depth_;
}

}  // namespace dragon
