#include "engine/coordinator.h"

#include "engine/workers/cpu/cpu_worker.h"
#include "support/catch.h"

namespace dragon::test {
namespace {

// A coordinator with one CPU, and jobs whose sinks take nothing unless the test says so.
class SlowSinks final : Worker {
 public:
  SlowSinks() {
    coordinator.handle(
        event::Joined{this, {"cpu", WorkerKind::cpu, {AlgorithmSet().set(), true, 2, 2}}}, {});
  }

  // One inline file of zeros, in chunks of 512 bytes and tasks of 64K.
  void open(JobId job, size_t bytes) {
    const auto plan = [](const Recipe& /*recipe*/) { return PlanSettings{64 * kKiB, 64 * kKiB}; };
    coordinator.handle(event::JobOpened{job, {plan, MemoryPlan(64 * kKiB)}}, {});
    const auto recipe =
        std::make_shared<Recipe>(Recipe{{{Algorithm::crc32, CutMode::fixed_chunks, 512}}});
    coordinator.handle(event::Inputs{job,
                                     {input::Begin{{std::make_shared<File>(), nullptr, recipe},
                                                   ReadMode::from_source},
                                      input::Data{share(std::vector<u8>(bytes)), true}},
                                     true},
                       {});
  }

  // Returns how many tasks it has run.
  size_t run_until_idle() {
    size_t tasks = 0;
    for (bool is_idle = false; !std::exchange(is_idle, true);) {
      coordinator.advance({});
      for (Command& command : coordinator.take_commands()) {
        if (const auto* run = std::get_if<command::RunTask>(&command)) {
          coordinator.handle(event::Finished{this, run_on_this_thread(run->task, {})}, {});
          ++tasks;
          is_idle = false;
        } else if (const auto* deliver = std::get_if<command::Deliver>(&command)) {
          bytes_delivered[deliver->job] += deliver->delivery.bytes;
          if (deliver->delivery.is_last) ended.push_back(deliver->job);
        }
      }
    }
    return tasks;
  }

  Coordinator coordinator{{}, {}};
  std::map<JobId, size_t> bytes_delivered;
  std::vector<JobId> ended;

 private:
  void submit(TaskPtr /*task*/) override {}
};

}  // namespace

TEST_CASE("a sink that takes nothing stops its own job within the budget, and no other job") {
  SlowSinks test;
  test.open(0, 16 * kMiB);
  size_t tasks = test.run_until_idle();
  REQUIRE(tasks < 64);
  REQUIRE(test.bytes_delivered[0] < 64 * kKiB);

  test.open(1, 1000);
  REQUIRE(test.run_until_idle() == 1);
  REQUIRE(test.ended == std::vector<JobId>{1});

  while (test.ended.size() == 1) {
    test.coordinator.handle(event::Receipt{0, std::exchange(test.bytes_delivered[0], 0)}, {});
    tasks += test.run_until_idle();
  }
  REQUIRE(tasks == 256);
}

TEST_CASE("a job that is closed has no more of its tasks run") {
  SlowSinks test;
  test.open(0, 16 * kMiB);
  test.coordinator.advance({});
  test.coordinator.handle(event::JobClosed{0}, {});
  REQUIRE(test.run_until_idle() == 2);  // Those that had been given out.
  REQUIRE(test.bytes_delivered.empty());
}

}  // namespace dragon::test
