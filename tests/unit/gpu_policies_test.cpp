// When GPUs are started, when they get work, and how many threads read for them.
#include "engine/dispatcher.h"
#include "engine/schedule/gpu_start_policy.h"
#include "engine/workers/gpu/reader_policy.h"
#include "support/catch.h"

namespace dragon::test {
namespace {

using namespace std::chrono_literals;

// When the GPUs start in a run at 10 GB/s whose workers are the limit for `percent` of the time.
std::optional<Seconds> gpu_start_in(Seconds run, int percent, bool is_length_known) {
  GpuStartPolicy policy;
  for (int step = 0; step * 1ms < run; ++step) {
    const auto left =
        static_cast<u64>(is_length_known ? Seconds(run - step * 1ms).count() * 10e9 : 0);
    if (policy.should_start({step * percent % 100 < percent, 10e9, left, is_length_known},
                            Clock::time_point(step * 1ms)))
      return step * 1ms;
  }
  return {};
}

// A CPU with two threads and a GPU, which answer every task that they hold when they are told to.
class CpuAndGpu {
 public:
  struct Holder final : Worker {
    void submit(TaskPtr /*task*/) override {}

    std::vector<TaskId> held;
    size_t given = 0;
  };

  explicit CpuAndGpu(const DispatchSettings& settings) : dispatcher_(settings, commands_) {
    const AlgorithmSet all = AlgorithmSet().set();
    dispatcher_.handle(
        event::Joined{&cpu, {.name = "cpu", .abilities = {all, true, 8, 8}, .threads = 2}}, now_);
    dispatcher_.handle(event::Joined{&gpu, {"gpu", WorkerKind::gpu, {all, false, 100}}}, now_);
    dispatcher_.handle(event::SearchEnded{WorkerKind::gpu}, now_);
  }

  void add_tasks(size_t count) {
    const Span span{.file = std::make_shared<const File>()};
    for (; count != 0; --count, ++next_)
      dispatcher_.add_task(std::make_shared<const Task>(Task{next_, nullptr, {span}, 4 * kMiB}));
    dispatcher_.dispatch(now_, kGiB << 10);
    for (const Command& command : std::exchange(commands_, {})) {
      const auto& run = std::get<command::RunTask>(command);
      Holder& holder = run.worker == &cpu ? cpu : gpu;
      holder.held.push_back(run.task->id);
      ++holder.given;
    }
  }

  // Each task has cost this machine `cost`.
  void answer(Holder& holder, Seconds cost = 1ms) {
    now_ += 1ms;
    for (const TaskId task : std::exchange(holder.held, {}))
      dispatcher_.handle(event::Finished{&holder, {task, {{}}, cost}}, now_);
  }

  // Returns the GPU's share of the tasks, once both have been measured.
  double share_of_gpu(size_t tasks_at_once, Seconds gpu_cost) {
    for (int round = 0; round < 100; ++round) {
      if (round == 20) cpu.given = gpu.given = 0;
      add_tasks(tasks_at_once);
      answer(gpu, gpu_cost);
      answer(cpu);
    }
    return static_cast<double>(gpu.given) / static_cast<double>(cpu.given + gpu.given);
  }

  Holder cpu;
  Holder gpu;

 private:
  std::vector<Command> commands_;
  Dispatcher dispatcher_;
  Clock::time_point now_;
  TaskId next_ = 0;
};

}  // namespace

TEST_CASE("GPUs are started only when the work that is left can repay it") {
  REQUIRE(gpu_start_in(60s, 100, true).value() < 50ms);
  REQUIRE(!gpu_start_in(1s, 100, true));
  REQUIRE(!gpu_start_in(60s, 10, true));
  REQUIRE(gpu_start_in(60s, 100, false).value() > 1s);
  REQUIRE(gpu_start_in(60s, 100, false).value() < 2s);
}

TEST_CASE("a new GPU gets one task at a time until the CPU has confirmed a result") {
  CpuAndGpu test({.use = {WorkerKind::gpu}});
  test.add_tasks(20);
  REQUIRE(test.gpu.held.size() == 1);
  test.answer(test.gpu);
  test.add_tasks(0);
  REQUIRE(std::pair(test.cpu.held.size(), test.gpu.held.size()) == std::pair<size_t, size_t>(1, 1));
  test.answer(test.cpu);
  test.add_tasks(0);
  REQUIRE(test.gpu.given == 20);
  test.answer(test.gpu);
  test.add_tasks(0);
  REQUIRE(test.cpu.given == 1);
}

TEST_CASE("a GPU gets no work while the input is the limit, or if feeding it costs too much") {
  const DispatchSettings settings{.policy = {.processors_are_scarce = true}};
  REQUIRE(CpuAndGpu(settings).share_of_gpu(32, 0.3ms) > 0.5);
  REQUIRE(CpuAndGpu(settings).share_of_gpu(2, 0.3ms) == 0);
  REQUIRE(CpuAndGpu(settings).share_of_gpu(32, 1ms) == 0);
}

TEST_CASE("a GPU has as many readers as its bus needs") {
  for (const double needed : {1.5, 5.5, 20.0}) {
    gpu::ReaderPolicy policy(32, false);
    for (int task = 0; task < 2000; ++task)
      policy.record(1s, Seconds(std::max(policy.readers() / needed - 1, 0.0)), true);
    REQUIRE(policy.readers() >= needed);
    REQUIRE(policy.readers() <= 2 * needed);
  }
}

}  // namespace dragon::test
