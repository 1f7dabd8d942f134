#include "engine/schedule/strategy.h"

#include <algorithm>
#include <limits>

#include "base/units.h"

namespace dragon {
namespace {

// The most work to queue on a server, beyond what covers the latency. More only delays the output.
constexpr std::chrono::milliseconds kRemoteQueueMax{200};

using Workers = std::span<const Candidate>;

constexpr double kExcluded = std::numeric_limits<double>::infinity();

// The first worker with the lowest cost. One whose cost is kExcluded is left out.
template <class Cost>
const Candidate* cheapest(Workers workers, Cost cost_of) {
  const Candidate* best = nullptr;
  double lowest = kExcluded;
  for (const Candidate& worker : workers) {
    const double cost = cost_of(worker);
    if (cost >= lowest) continue;
    best = &worker;
    lowest = cost;
  }
  return best;
}

// A worker of unknown speed ranks fastest while idle, so that it gets timed, and else slowest.
double guess_seconds(const Candidate& worker, const TaskSize& task) {
  constexpr double kLong = 1e9;
  return worker.is_timed() ? seconds_to_finish(worker, task) : kLong * worker.load();
}

bool is_backed_up(const Candidate& worker) {
  const double limit = Seconds(kRemoteQueueMax).count() + 2 * worker.latency;
  return !worker.is_local && worker.queued >= 2 &&
         static_cast<double>(worker.queued_bytes) > limit * worker.speed;
}

// Of the workers that are `wanted`, the one with room that would finish the task first. If a busy
// one would finish it sooner, the task waits, unless there is so much left to do that the slower
// worker cannot hold up the end, nor the rest of the task's chain.
template <class Wanted>
const Candidate* soonest_in_time(Workers workers, const TaskSize& task, Wanted wanted) {
  double soonest = kExcluded;
  double total_speed = 0;
  double best_chain_time = kExcluded;
  const Candidate* best = cheapest(workers, [&](const Candidate& worker) {
    if (worker.costs_too_much) return kExcluded;
    const double seconds = guess_seconds(worker, task);
    soonest = std::min(soonest, seconds);
    total_speed += worker.speed;
    if (worker.chain_time > 0) best_chain_time = std::min(best_chain_time, worker.chain_time);
    return worker.has_room && !is_backed_up(worker) && wanted(worker) ? seconds : kExcluded;
  });
  if (best == nullptr) return nullptr;

  double slack = total_speed > 0 ? static_cast<double>(task.bytes_left) / total_speed : 0;
  if (best_chain_time != kExcluded)
    slack -= static_cast<double>(task.chain_bytes) * best_chain_time;
  return guess_seconds(*best, task) <= std::max(soonest, slack) ? best : nullptr;
}

const Candidate* earliest_finish(Workers workers, const TaskSize& task) {
  return soonest_in_time(workers, task, [](const Candidate&) { return true; });
}

const Candidate* prefer_local(Workers workers, const TaskSize& task, double saturation) {
  const auto local_below = [&](double load) {
    return cheapest(workers, [&](const Candidate& worker) {
      const bool wanted = worker.is_local && worker.has_room && worker.load() < load;
      return wanted ? guess_seconds(worker, task) : kExcluded;
    });
  };
  const Candidate* best = local_below(saturation);
  if (best == nullptr)
    best = soonest_in_time(workers, task, [](const Candidate& worker) { return !worker.is_local; });
  return best != nullptr ? best : local_below(kExcluded);
}

double score_of(const Candidate& worker, const TaskSize& task) {
  constexpr size_t kLongQueue = 5;
  const double seconds =
      worker.latency + (worker.is_timed() ? static_cast<double>(task.bytes) / worker.speed : 0);
  const double milliseconds = std::max(seconds * 1000, 1e-6);
  return 1000 / milliseconds * (worker.queued > kLongQueue ? 0.8 : 1) *
         (worker.is_local ? 1.2 : 1) * (worker.had_error ? 0.5 : 1);
}

const Candidate* score(Workers workers, const TaskSize& task, double threshold) {
  const bool worth_waiting =
      std::any_of(workers.begin(), workers.end(), [](const Candidate& w) { return w.queued != 0; });
  return cheapest(workers, [&](const Candidate& worker) {
    const double points = score_of(worker, task);
    return worker.has_room && (points >= threshold || !worth_waiting) ? -points : kExcluded;
  });
}

// Waits for the next worker in the rotation if it is full, unless its speed is still unknown.
const Candidate* next_in_turn(Workers workers) {
  const Candidate* next = cheapest(workers, [](const Candidate& worker) {
    return worker.has_room || worker.is_timed() ? worker.turn : kExcluded;
  });
  return next != nullptr && next->has_room ? next : nullptr;
}

const Candidate* least_loaded(Workers workers) {
  return cheapest(workers, [](const Candidate& worker) {
    return worker.has_room ? static_cast<double>(worker.queued_bytes) : kExcluded;
  });
}

}  // namespace

double seconds_to_finish(const Candidate& worker, const TaskSize& task) {
  const double queued_seconds =
      worker.latency + static_cast<double>(worker.queued_bytes + task.bytes) / worker.speed;
  return task.is_long
             ? std::max(queued_seconds, static_cast<double>(task.bytes) * worker.chain_time)
             : queued_seconds;
}

const Candidate* choose(const Policy& policy, Workers workers, const TaskSize& task) {
  switch (policy.strategy) {
    case Strategy::earliest_finish:
      return earliest_finish(workers, task);
    case Strategy::score:
      return score(workers, task, policy.score_threshold);
    case Strategy::weighted_round_robin:
    case Strategy::round_robin:
      return next_in_turn(workers);
    case Strategy::least_loaded:
      return least_loaded(workers);
    case Strategy::prefer_local:
      return prefer_local(workers, task, policy.local_saturation);
  }
  return nullptr;
}

double turn_taken(const Policy& policy, const Candidate& worker, const TaskSize& task) {
  if (policy.strategy != Strategy::weighted_round_robin) return 1;
  return worker.is_timed() ? static_cast<double>(task.bytes) / worker.speed : 0;
}

}  // namespace dragon
