// What a server counts for its monitoring, beyond what it tells clients. Any thread may use it.
#pragma once

#include <atomic>
#include <mutex>

#include "base/units.h"
#include "formats/metrics.h"

namespace dragon::serve {

class ServerMetrics {
 public:
  // `time` runs from the request's first byte to its answer.
  void note_request(Seconds time, u64 bytes_received) {
    const std::lock_guard lock(mutex_);
    request_seconds_.add(time.count());
    bytes_received_ += bytes_received;
  }

  void add_to(Metrics& metrics) const {
    const auto number = [](u64 count) { return static_cast<double>(count); };
    metrics.counter("dragon_request_errors_total", "Requests that were answered with an error.", {},
                    number(requests_failed));
    metrics.counter("dragon_dropped_connections_total",
                    "Peers that were turned away, or dropped for a fault.", {},
                    number(peers_dropped));
    metrics.gauge("dragon_queued_requests", "Requests that have arrived and have no answer yet.",
                  {}, number(requests_unanswered));
    const std::lock_guard lock(mutex_);
    metrics.counter("dragon_received_bytes_total", "Data in requests, once it is unpacked.", {},
                    number(bytes_received_));
    metrics.histogram("dragon_request_duration_seconds",
                      "From a request's first byte to its answer.", request_seconds_);
  }

  std::atomic<u64> requests_failed = 0;
  std::atomic<u64> peers_dropped = 0;
  std::atomic<u64> requests_unanswered = 0;
  std::atomic<bool> lacks_required_gpu = false;
  // The main loop sets it every second, and clears it when the server begins to stop.
  std::atomic<Clock::time_point> last_heartbeat = Clock::time_point::min();

 private:
  mutable std::mutex mutex_;
  Histogram request_seconds_{{0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 10}};
  u64 bytes_received_ = 0;
};

}  // namespace dragon::serve
