// The real scheduler over workers that only take time. `unit-tests [figures]` prints the tables in
// dragon-performance(7).
#include <fmt/core.h>

#include <cmath>

#include "engine/schedule/scheduler.h"
#include "engine/workers/remote/remote.h"
#include "model/task.h"
#include "support/catch.h"
#include "support/oracle.h"
#include "support/timeline.h"

namespace dragon::test {
namespace {

constexpr u64 kTaskBytes = kRemoteTaskBytes;

struct Machine {
  double speed;
  double latency = 0;
  WorkerKind kind = WorkerKind::remote;
  double stops_at = 1e9;  // When it silently stops answering.
  double cost = 0;        // This machine's processor seconds for each byte.
};

struct Race {
  double seconds = 0;
  std::vector<size_t> tasks;  // By worker: how many of its results were used.
  size_t decisions = 0;
  Seconds time_deciding{};  // By the real clock.
};

TaskPtr blank_task(TaskId id, u64 chain_bytes = 0) {
  return std::make_shared<const Task>(Task{id,
                                           nullptr,
                                           {Span{.attempt = {id, 0}}},
                                           kTaskBytes,
                                           {.long_messages = chain_bytes != 0},
                                           chain_bytes,
                                           {id, 0}});
}

// Each task takes up to a tenth more or less time than its machine's speed says.
Race race(const std::vector<Machine>& machines, size_t count, const Policy& policy = {},
          bool is_chain = false) {
  Random random(1);
  Timeline timeline;
  Scheduler scheduler(policy);
  for (WorkerId id = 0; id < machines.size(); ++id) {
    const size_t window = machines[id].kind == WorkerKind::remote ? 8 + kTasksUnderWay : 8;
    scheduler.add_worker(
        id, {"", machines[id].kind, {{}, false, window, window}, Seconds(machines[id].latency)},
        Role::regular);
  }
  Race outcome{.tasks = std::vector<size_t>(machines.size())};
  std::vector<double> free_at(machines.size());
  size_t added = 0;
  for (size_t done = 0; done < count; timeline.step(scheduler.next_review())) {
    outcome.seconds = Seconds(timeline.now().time_since_epoch()).count();
    REQUIRE(outcome.seconds < 1000);
    for (bool gave = true; gave;) {
      for (; added < (is_chain ? done + 1 : count) && scheduler.wants_tasks(); ++added)
        scheduler.add_task(blank_task(added, is_chain ? (count - added) * kTaskBytes : 0));
      const Clock::time_point start = Clock::now();
      const auto decisions = scheduler.decide(timeline.now(), (count - done) * kTaskBytes);
      outcome.time_deciding += Clock::now() - start;
      outcome.decisions += decisions.size();
      gave = !decisions.empty();
      for (const Scheduler::Assignment& decision : decisions) {
        const WorkerId id = decision.worker;
        const Machine& machine = machines[id];
        free_at[id] = std::max(free_at[id], outcome.seconds + machine.latency / 2) +
                      kTaskBytes / machine.speed * std::uniform_real_distribution(0.9, 1.1)(random);
        if (free_at[id] > machine.stops_at) continue;
        const TaskResult result{decision.task->id, {}, Seconds(machine.cost * kTaskBytes)};
        timeline.after(Seconds(free_at[id] + machine.latency / 2 - outcome.seconds),
                       [&, id, result] {
                         if (!scheduler.complete(id, result, timeline.now())) return;
                         ++done;
                         ++outcome.tasks[id];
                       });
      }
    }
  }
  outcome.seconds = Seconds(timeline.now().time_since_epoch()).count();
  return outcome;
}

// A local CPU, and servers from 100 Mb/s to 25 Gb/s that are up to 20 ms away.
std::vector<Machine> unequal_machines(size_t count) {
  std::vector<Machine> machines{{5e9, 0, WorkerKind::cpu}};
  for (size_t i = 1; i < count; ++i) {
    const double place = static_cast<double>(i - 1) / static_cast<double>(count - 2);
    machines.push_back(
        {12e6 * std::pow(250, place), 1e-4 * std::pow(200, static_cast<double>(i * 7 % 10) / 9)});
  }
  return machines;
}

double excess_over_ideal(Strategy strategy, size_t count) {
  const std::vector<Machine> machines = unequal_machines(40);
  double speed = 0;
  for (const Machine& machine : machines) speed += machine.speed;
  return race(machines, count, {strategy}).seconds /
             (static_cast<double>(count * kTaskBytes) / speed) -
         1;
}

}  // namespace

TEST_CASE("forty unequal workers finish within 3% of the ideal time") {
  REQUIRE(excess_over_ideal(Strategy::earliest_finish, 40000) < 0.03);
}

TEST_CASE("a slow worker, or one that freezes, does not hold up the end") {
  const Machine cpu{5e9, 0, WorkerKind::cpu};
  const double alone = race({cpu}, 2000).seconds;
  for (const Machine& other : {Machine{12e6}, Machine{1e5}, Machine{.speed = 1e9, .stops_at = 0},
                               Machine{.speed = 1e9, .stops_at = 0.1}})
    REQUIRE(race({cpu, other}, 2000).seconds < 1.01 * alone);
}

TEST_CASE("under every strategy, a freeze costs under two seconds beyond the capacity lost") {
  for (size_t strategy = 0; strategy < kStrategyNames.size(); ++strategy) {
    const Race outcome =
        race({{1e8}, {.speed = 1e8, .stops_at = 3}}, 600, {static_cast<Strategy>(strategy)});
    CAPTURE(kStrategyNames[strategy]);
    REQUIRE(outcome.seconds < 600 * kTaskBytes / 1e8 - 3 + 2);
  }
}

TEST_CASE("a long chain goes to the fastest worker") {
  const Race outcome =
      race({{2e8, 0, WorkerKind::cpu}, {1e8}, {1e9, 1e-4}, {1e9, 0.02}}, 300, {}, true);
  REQUIRE(outcome.tasks[2] > 290);
}

TEST_CASE("a server gets few tasks if sending costs more CPU time than hashing locally") {
  const Machine cpu{5e9, 0, WorkerKind::cpu, 1e9, 0.4e-9};
  const Policy scarce{.processors_are_scarce = true};
  REQUIRE(race({cpu, {.speed = 3e9, .cost = 0.5e-9}}, 5000, scarce).tasks[1] < 100);
  REQUIRE(race({cpu, {.speed = 3e9, .cost = 0.1e-9}}, 5000, scarce).tasks[1] > 1500);
  REQUIRE(race({cpu, {.speed = 3e9, .cost = 0.5e-9}}, 5000).tasks[1] > 1500);
}

TEST_CASE("round-robin gives equal shares, and weighted-round-robin shares by speed") {
  const std::vector<Machine> machines{{1e9}, {3e9}};
  REQUIRE(std::abs(static_cast<int>(race(machines, 4000, {Strategy::round_robin}).tasks[0]) -
                   2000) < 50);
  REQUIRE(
      std::abs(static_cast<int>(race(machines, 4000, {Strategy::weighted_round_robin}).tasks[0]) -
               1000) < 50);
}

TEST_CASE("figures for the manual", "[.figures]") {
  for (size_t strategy = 0; strategy < kStrategyNames.size(); ++strategy) {
    fmt::print("| {} | {:.1f}% | {:.1f}% |\n", kStrategyNames[strategy],
               100 * excess_over_ideal(static_cast<Strategy>(strategy), 40000),
               100 * excess_over_ideal(static_cast<Strategy>(strategy), 4000));
  }
  const Race large = race(unequal_machines(1000), 200000);
  REQUIRE(large.decisions >= 200000);
  fmt::print("A decision among 1,000 workers: {}\n",
             format_interval(large.time_deciding / large.decisions));
}

}  // namespace dragon::test
