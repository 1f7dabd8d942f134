// Decides whether LZ4 makes one connection faster, from the link's speed and from LZ4's recent
// ratio and speed. The caller supplies the time. Any thread may use it.
#pragma once

#include <mutex>

#include "base/rate.h"
#include "engine/workers/remote/remote.h"

namespace dragon::remote {

class CompressionPolicy {
 public:
  enum class Advice {
    send_plain,
    try_a_sample,  // Compress kSampleBytes, note the outcome, and ask again.
    compress,
  };
  static constexpr size_t kSampleBytes = 64 * kKiB;

  // `threads` is this connection's share of those that are free to compress.
  CompressionPolicy(Compression mode, double threads) : mode_(mode), threads_(threads) {}

  Advice advise(Clock::time_point now) {
    constexpr std::chrono::milliseconds kSampleInterval{15};
    if (mode_ == Compression::lz4) return Advice::compress;
    if (mode_ == Compression::off || threads_ == 0) return Advice::send_plain;
    const std::lock_guard lock(mutex_);
    if (pays()) return Advice::compress;
    if (now < next_sample_) return Advice::send_plain;
    next_sample_ = now + kSampleInterval;
    return Advice::try_a_sample;
  }

  void note_compression(size_t bytes, size_t packed_bytes, Seconds time) {
    const auto share = static_cast<double>(bytes) / static_cast<double>(bytes + kSampleBytes);
    const std::lock_guard lock(mutex_);
    ratio_ += share * (static_cast<double>(packed_bytes) / static_cast<double>(bytes) - ratio_);
    // LZ4 is much faster on incompressible data, so leave that out of the speed estimate.
    if (packed_bytes < bytes) cost_.record(bytes, time);
  }

  // The link was idle until `now`.
  void note_sending(Clock::time_point now) {
    const std::lock_guard lock(mutex_);
    link_.resume(now);
  }

  void note_sent(u64 bytes, Clock::time_point now) {
    const std::lock_guard lock(mutex_);
    link_.record(bytes, now);
  }

 private:
  bool pays() const {
    constexpr double kGainMin = 1.1;
    const std::optional<double> link = link_.bytes_per_second();
    return link && cost_.samples() != 0 && ratio_ * kGainMin < 1 &&
           threads_ > kGainMin * *link * cost_.seconds_per_byte();
  }

  Compression mode_;
  double threads_;
  std::mutex mutex_;
  RateMeter link_;
  CostMeter cost_;
  double ratio_ = 1;
  Clock::time_point next_sample_;
};

}  // namespace dragon::remote
