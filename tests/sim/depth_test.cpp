// The DepthPolicy on a fake clock, against models of storage.
#include <map>
#include <queue>

#include "engine/load/depth_policy.h"
#include "support/catch.h"
#include "support/scratch.h"

namespace dragon::test {
namespace {

struct StorageModel {
  double latency;     // Seconds for each request, any number of which can wait at once.
  unsigned channels;  // Requests that are served at once.
  double channel_bytes_per_second;
  double seek_if_shared = 0;  // Extra seconds if there are more requests than channels.

  double best() const { return channels * channel_bytes_per_second; }
};

struct Reached {
  double bytes_per_second;
  unsigned usual_depth;
};

// Keeps the queue full for `seconds`. Service times vary by 20% either way.
Reached run_policy(DepthPolicy& policy, const StorageModel& model, double& now, double seconds) {
  struct Request {
    bool operator<(const Request& other) const { return end > other.end; }
    double end;
    double start;
    u64 bytes;
  };
  Random random(7);
  std::priority_queue<Request> in_flight;
  std::vector<double> free_at(model.channels, now);
  std::map<unsigned, double> time_at_depth;
  double bytes = 0;
  for (const double end = now + seconds; now < end;) {
    while (in_flight.size() < policy.depth()) {
      const u64 size = std::min(policy.request_bytes(), 1 * kMiB);
      const double service = static_cast<double>(size) / model.channel_bytes_per_second +
                             (in_flight.size() >= model.channels ? model.seek_if_shared : 0);
      double& channel = *std::ranges::min_element(free_at);
      channel = std::max(channel, now + model.latency) +
                service * static_cast<double>(between(random, 80, 120)) / 100;
      in_flight.push({channel, now, size});
    }
    const Request done = in_flight.top();
    in_flight.pop();
    time_at_depth[policy.depth()] += done.end - std::exchange(now, done.end);
    bytes += static_cast<double>(done.bytes);
    policy.record({done.bytes, false, ticks(Seconds(now - done.start)), true},
                  Clock::time_point(ticks(Seconds(now))));
  }
  return {bytes / seconds, std::ranges::max_element(time_at_depth, {}, [](const auto& at) {
                             return at.second;
                           })->first};
}

DepthPolicy policy_for(DeviceKind kind, unsigned spindles = 0, unsigned readers = 0) {
  return DepthPolicy(
      DepthPolicy::Settings::for_device({.kind = kind, .spindles = spindles}, readers, 1024));
}

constexpr StorageModel kDisk{0, 1, 150e6, 8e-3};
constexpr StorageModel kArray{0, 8, 150e6, 8e-3};
constexpr StorageModel kNvme{80e-6, 24, 250e6};
constexpr StorageModel kFarServer{40e-3, 1, 1200e6};

}  // namespace

TEST_CASE("the depth finds most of the throughput, whatever sysfs says of the storage") {
  for (const StorageModel& model : {kDisk, kArray, kNvme, kFarServer}) {
    for (const DeviceKind kind : {DeviceKind::rotational, DeviceKind::unknown}) {
      CAPTURE(model.latency, model.channels, kind);
      DepthPolicy policy = policy_for(kind, 1);
      double now = 0;
      run_policy(policy, model, now, 30);
      REQUIRE(run_policy(policy, model, now, 60).bytes_per_second > 0.9 * model.best());
    }
  }
}

TEST_CASE("a spinning disk has one read in flight, and an array one for each disk") {
  for (const StorageModel& model : {kDisk, kArray}) {
    DepthPolicy policy = policy_for(DeviceKind::rotational, model.channels);
    double now = 0;
    const Reached reached = run_policy(policy, model, now, 10);
    REQUIRE(reached.usual_depth == model.channels);
    REQUIRE(reached.bytes_per_second > 0.95 * model.best());
  }
}

TEST_CASE("the depth follows storage that changes in mid-run") {
  DepthPolicy policy = policy_for(DeviceKind::unknown);
  double now = 0;
  for (const StorageModel& model : {kNvme, kFarServer, kDisk, kArray}) {
    CAPTURE(model.latency, model.channels);
    run_policy(policy, model, now, 120);
    REQUIRE(run_policy(policy, model, now, 60).bytes_per_second > 0.9 * model.best());
  }
}

TEST_CASE("--readers fixes the depth, and slow storage gets small requests") {
  DepthPolicy policy = policy_for(DeviceKind::unknown, 0, 3);
  double now = 0;
  REQUIRE(run_policy(policy, kNvme, now, 5).usual_depth == 3);
  REQUIRE(policy.request_bytes() >= 1 * kMiB);
  run_policy(policy, {0, 1, 100e3}, now, 200);
  REQUIRE((policy.depth() == 3 && policy.request_bytes() == 128 * kKiB));
}

}  // namespace dragon::test
