#include "engine/schedule/scheduler.h"

#include "base/limits.h"
#include "engine/dispatcher.h"
#include "engine/plan/planner.h"
#include "engine/schedule/cross_check.h"
#include "model/task.h"
#include "net/backoff.h"
#include "support/catch.h"

namespace dragon::test {
namespace {

using namespace std::chrono_literals;

const WorkerInfo kCpu{"cpu", WorkerKind::cpu, {AlgorithmSet().set(), true, 2, 2}};
const WorkerInfo kGpu{"gpu", WorkerKind::gpu, {AlgorithmSet().set(), false, 2, 0}};
constexpr Clock::time_point kStart;

TaskPtr task_numbered(TaskId id, Requirements requirements = {},
                      FileKind kind = FileKind::regular) {
  const Span span{.attempt = {id, 0}, .file = std::make_shared<const File>(File{.kind = kind})};
  return std::make_shared<const Task>(Task{id, nullptr, {span}, 1000000, requirements, 0, {id, 0}});
}

WorkerId only_decision(Scheduler& scheduler, Clock::time_point now = kStart) {
  const auto decisions = scheduler.decide(now, 0);
  REQUIRE(decisions.size() == 1);
  return decisions[0].worker;
}

Candidate timed(WorkerId id, double speed, size_t queued = 0, bool is_local = false) {
  return {.id = id,
          .is_local = is_local,
          .has_room = true,
          .speed = speed,
          .queued = queued,
          .window = 10,
          .queued_bytes = queued * 1000000};
}

std::optional<WorkerId> chosen(const Policy& policy, const std::vector<Candidate>& workers) {
  const Candidate* const worker = choose(policy, workers, {.bytes = 1000000, .bytes_left = kGiB});
  return worker != nullptr ? std::optional(worker->id) : std::nullopt;
}

TaskResult result_with(TaskId id, u8 digest) {
  return {id, {{.by_spec = {{.digests = {digest}}}}}};
}

}  // namespace

TEST_CASE("a reserve worker gets only the tasks that no regular worker can run") {
  Scheduler scheduler;
  scheduler.add_worker(0, kCpu, Role::reserve);
  scheduler.add_worker(1, kGpu, Role::regular);
  for (TaskId id = 0; id < 5; ++id) scheduler.add_task(task_numbered(id));
  scheduler.add_task(task_numbered(5, {.long_messages = true}));
  const auto assignments = scheduler.decide(kStart, 0);
  REQUIRE(assignments.size() == 3);
  for (const auto& [worker, task] : assignments) REQUIRE(worker == (task->id == 5 ? 0 : 1));

  scheduler.remove_worker(1);
  REQUIRE(!scheduler.has_regular_worker());
  REQUIRE(scheduler.decide(kStart, 0).empty());
}

TEST_CASE("a lost worker's tasks go to another, and its late answer does not count") {
  Scheduler scheduler;
  scheduler.add_worker(0, kGpu, Role::regular);
  scheduler.add_task(task_numbered(7));
  REQUIRE(only_decision(scheduler) == 0);
  scheduler.add_worker(1, kGpu, Role::regular);
  scheduler.remove_worker(0);
  REQUIRE(only_decision(scheduler) == 1);
  REQUIRE(scheduler.complete(0, {7}, kStart) == nullptr);
  REQUIRE(scheduler.complete(1, {7}, kStart) != nullptr);
  REQUIRE(scheduler.idle());
  REQUIRE(scheduler.retries() == 1);
}

TEST_CASE("past its deadline a task goes to a busy worker too, and the first answer counts once") {
  Scheduler scheduler;
  scheduler.add_worker(0, kGpu, Role::regular);
  scheduler.add_task(task_numbered(0));
  REQUIRE(only_decision(scheduler) == 0);
  scheduler.add_worker(1, kCpu, Role::regular);
  scheduler.add_task(task_numbered(1), 1);
  REQUIRE(only_decision(scheduler) == 1);
  REQUIRE(scheduler.decide(kStart + 400ms, 0).empty());
  REQUIRE(only_decision(scheduler, kStart + 2s) == 1);
  REQUIRE(scheduler.complete(0, {0}, kStart + 3s) != nullptr);
  REQUIRE(scheduler.complete(1, {0}, kStart + 3s) == nullptr);
}

TEST_CASE("after three failures a task has a last try on the CPU, if that may be used") {
  for (const Role role : {Role::regular, Role::reserve}) {
    Scheduler scheduler;
    for (const WorkerId id : {0, 1}) scheduler.add_worker(id, kGpu, Role::regular);
    scheduler.add_task(task_numbered(0));
    // Transient errors have their own retry limit.
    for (int i = 0; i < 6; ++i)
      REQUIRE(scheduler.fail(only_decision(scheduler), 0, RetryReason::transient, kStart));
    for (const WorkerId id : {0, 1}) {
      REQUIRE(only_decision(scheduler) == id);
      REQUIRE(scheduler.fail(id, 0, RetryReason::failed, kStart));
    }
    REQUIRE(only_decision(scheduler) == 0);
    scheduler.add_worker(2, kCpu, role);
    REQUIRE(scheduler.fail(0, 0, RetryReason::failed, kStart));
    REQUIRE(scheduler.take_abandoned().size() == (role == Role::reserve ? 1 : 0));
    if (role == Role::regular) REQUIRE(only_decision(scheduler) == 2);
  }
}

TEST_CASE("a lost task waits for a busy worker rather than return to the one that lost it") {
  Scheduler scheduler;
  scheduler.add_worker(0, kGpu, Role::regular);
  for (const TaskId id : {1, 2}) scheduler.add_task(task_numbered(id), 0);
  REQUIRE(scheduler.decide(kStart, 0).size() == 2);
  scheduler.add_worker(1, kGpu, Role::regular);
  scheduler.add_task(task_numbered(0));
  scheduler.remove_worker(only_decision(scheduler));
  scheduler.add_worker(1, kGpu, Role::regular);
  REQUIRE(scheduler.decide(kStart, 0).empty());
  scheduler.complete(0, {1}, kStart);
  REQUIRE(only_decision(scheduler) == 0);
}

TEST_CASE("a task is not abandoned while some worker has yet to try it") {
  Scheduler scheduler;
  const WorkerId last = limits::kTaskLossesMax + 1;
  for (WorkerId id = 0; id <= last; ++id) scheduler.add_worker(id, kGpu, Role::regular);
  scheduler.add_task(task_numbered(0));
  for (WorkerId id = 0; id < last; ++id) {
    REQUIRE(only_decision(scheduler) == id);
    scheduler.remove_worker(id);
    scheduler.add_worker(id, kGpu, Role::regular);
  }
  REQUIRE(only_decision(scheduler) == last);
  scheduler.remove_worker(last);
  REQUIRE(scheduler.take_abandoned().size() == 1);
}

TEST_CASE("a task that crashes every worker that runs it is abandoned") {
  Scheduler scheduler;
  scheduler.add_task(task_numbered(0));
  for (unsigned losses = 0; losses < limits::kTaskLossesMax; ++losses) {
    REQUIRE(scheduler.take_abandoned().empty());
    scheduler.add_worker(0, kGpu, Role::regular);
    scheduler.remove_worker(only_decision(scheduler));
  }
  REQUIRE(scheduler.take_abandoned().at(0).reason == RetryReason::worker_lost);
}

TEST_CASE("score weighs speed, queue, locality and errors, and waits below its threshold") {
  const Policy policy{Strategy::score};
  REQUIRE(chosen(policy, {timed(0, 1e9), timed(1, 1.1e9, 5)}) == 1U);
  REQUIRE(chosen(policy, {timed(0, 1e9), timed(1, 1.2e9, 6)}) == 0U);
  REQUIRE(chosen(policy, {timed(0, 1e9, 0, true), timed(1, 1.19e9)}) == 0U);
  REQUIRE(chosen(policy, {timed(0, 1e9, 0, true), timed(1, 1.21e9)}) == 1U);
  Candidate fast = timed(1, 1.9e9);
  fast.had_error = true;
  REQUIRE(chosen(policy, {timed(0, 1e9), fast}) == 0U);
  fast = timed(1, 9e9, 1);
  fast.has_room = false;
  REQUIRE(chosen(policy, {timed(0, 1.1e6), fast}) == 0U);
  REQUIRE(!chosen(policy, {timed(0, 0.9e6), fast}));
  REQUIRE(chosen(policy, {timed(0, 0.9e6)}) == 0U);
}

TEST_CASE("prefer-local spills over at its saturation, and least-loaded counts the queue alone") {
  REQUIRE(chosen({Strategy::prefer_local}, {timed(0, 9e9), timed(1, 1e9, 7, true)}) == 1U);
  REQUIRE(chosen({Strategy::prefer_local}, {timed(0, 9e9), timed(1, 1e9, 8, true)}) == 0U);
  REQUIRE(chosen({Strategy::prefer_local, 0.5}, {timed(0, 9e9), timed(1, 1e9, 5, true)}) == 0U);
  REQUIRE(chosen({Strategy::prefer_local}, {timed(1, 1e9, 9, true)}) == 1U);
  REQUIRE(chosen({Strategy::least_loaded}, {timed(0, 9e9, 2), timed(1, 1e6, 1)}) == 1U);
}

TEST_CASE("a cross-check blames the worker, unless the file may have changed") {
  const auto verdict_on = [](const TaskPtr& task, TaskResult truth) {
    CrossCheck check(0, 0);
    check.check_until_verified(1);
    TaskResult claim = result_with(task->id, 1);
    truth.task = check.intercept(1, task, claim)->id;
    return check.judge(truth);
  };
  REQUIRE(!verdict_on(task_numbered(0), result_with(0, 1)).wrong_about);
  REQUIRE(verdict_on(task_numbered(0), result_with(0, 2)).wrong_about);
  for (const auto& verdict :
       {verdict_on(task_numbered(0), {0, {{InputError{InputError::Kind::changed}}}}),
        verdict_on(task_numbered(0, {}, FileKind::block_device), result_with(0, 2))}) {
    REQUIRE(!verdict.wrong_about);
    REQUIRE(verdict.result.spans[0].input_error->kind == InputError::Kind::changed);
  }
}

TEST_CASE("a GPU that cannot read a file is charged an error, and the CPU gets the credit") {
  struct Idle final : Worker {
    void submit(TaskPtr /*task*/) override {}
  } cpu, gpu;
  std::vector<Command> commands;
  Dispatcher dispatcher({.use = {WorkerKind::gpu}}, commands);
  dispatcher.handle(event::Joined{&cpu, kCpu}, kStart);
  dispatcher.handle(event::Joined{&gpu, kGpu}, kStart);
  dispatcher.handle(event::SearchEnded{WorkerKind::gpu}, kStart);
  dispatcher.add_task(task_numbered(0));
  dispatcher.dispatch(kStart, 0);
  REQUIRE(
      !dispatcher.handle(event::Finished{&gpu, {0, {{InputError::from_errno(EFAULT)}}}}, kStart));
  dispatcher.dispatch(kStart, 0);
  const auto check = std::get<command::RunTask>(commands.back());
  REQUIRE(check.worker == &cpu);
  REQUIRE(dispatcher.handle(event::Finished{&cpu, result_with(check.task->id, 1)}, kStart));
  const std::vector<WorkerStats> stats = dispatcher.status().workers;
  REQUIRE(std::tuple(stats[0].tasks, stats[1].tasks, stats[1].errors) == std::tuple(1, 0, 1));
}

TEST_CASE("tasks are small while servers are in use, and leave no gap when their size changes") {
  for (const Algorithm algorithm : {Algorithm::blake3, Algorithm::sha256}) {
    Planner planner([](const Recipe&) { return PlanSettings{16 * kMiB, kMiB, 2, true}; });
    planner.add({},
                {std::make_shared<const File>(File{.identity = {.size = kGiB + 5}}), nullptr,
                 std::make_shared<const Recipe>(Recipe{{{algorithm}}})},
                ReadMode::blocking);
    u64 end = 0;
    for (bool is_small = true; end <= kGiB; is_small = !is_small) {
      planner.cut_for_servers(is_small);
      for (const Task& task : planner.plan(1)) {
        const Span& span = task.spans.at(0);
        REQUIRE(span.offset == std::exchange(end, span.end()));
        REQUIRE((span.reaches_file_end || (span.length <= kRemoteLinkBytes) == is_small));
        if (!span.reaches_file_end)
          planner.complete(span, {.by_spec = {{.tail = kernels::ChainState{}}}});
      }
    }
    REQUIRE(end == kGiB + 5);
  }
}

TEST_CASE("a server is tried at once, then after 1, 2, 4 and 8 s, and then every 30 s") {
  net::Backoff backoff;
  REQUIRE(backoff.note_failure() == 30s);
  backoff.note_connection();
  for (const auto delay : {0s, 1s, 2s, 4s, 8s, 30s, 30s}) {
    REQUIRE(backoff.note_failure() == delay);
    REQUIRE(backoff.is_offline() == (delay == 30s));
  }
  backoff.note_connection();
  backoff.note_success();
  REQUIRE(backoff.note_failure() == 0s);
}

}  // namespace dragon::test
