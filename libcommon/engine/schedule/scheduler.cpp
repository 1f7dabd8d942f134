#include "engine/schedule/scheduler.h"

#include <algorithm>

#include "base/check.h"
#include "base/limits.h"
#include "engine/schedule/strategy.h"

namespace dragon {
namespace {

// The limit on tasks that are planned but not yet assigned. It is how far ahead the scheduler can
// look for one that suits an idle worker.
constexpr size_t kWaitingTasksMax = 32;
// A task is also sent to a second worker after kDeadlineFactor times its expected duration, plus
// kDeadlineGrace, which covers a scheduling delay or a lost packet.
constexpr double kDeadlineFactor = 3;
constexpr std::chrono::milliseconds kDeadlineGrace{500};
// How often running tasks are checked for deadlines and stragglers.
constexpr std::chrono::milliseconds kReviewInterval{4};
// A straggler is copied only if that should save this much.
constexpr std::chrono::milliseconds kStragglerGainMin{5};
// Workers that may hold one task at once.
constexpr size_t kTaskCopiesMax = 3;

constexpr Clock::time_point kNever = Clock::time_point::max();

TaskSize size_of(const Task& task, u64 bytes_left = 0) {
  return {task.bytes, task.requirements.long_messages, task.chain_bytes, bytes_left};
}

// If true, and no worker would take `a`, none would take `b`, so the search for `b` is skipped.
bool is_no_harder(const Task& a, const Task& b) {
  return a.requirements.algorithms == b.requirements.algorithms && a.bytes <= b.bytes &&
         a.requirements.long_messages == b.requirements.long_messages &&
         a.chain_bytes <= b.chain_bytes &&
         a.requirements.library_state == b.requirements.library_state;
}

}  // namespace

void Scheduler::add_worker(WorkerId id, const WorkerInfo& info, Role role) {
  if (id == workers_.size()) {
    workers_.emplace_back(id, info, role);
  } else {
    workers_.at(id) = WorkerState(id, info, role);
  }
  if (info.kind == WorkerKind::cpu) cpu_ = id;
}

void Scheduler::remove_worker(WorkerId id) {
  for (const TaskPtr& task : workers_.at(id).close()) {
    late_tasks_.push_back(task);
    retry_or_abandon(task->id, id, RetryReason::worker_lost);
  }
  for (auto next = waiting_.begin(); next != waiting_.end();) {
    TaskState& state = tasks_.at((next++)->second);
    if (state.only == id) abandon(state, id, RetryReason::worker_lost);
  }
}

bool Scheduler::has_regular_worker() const {
  return std::any_of(workers_.begin(), workers_.end(), [](const WorkerState& worker_state) {
    return worker_state.is_alive() && worker_state.role() == Role::regular;
  });
}

bool Scheduler::relies_on_servers() const {
  constexpr double kSignificantShare = 0.05;
  if (!regular_cpu() || policy_.strategy != Strategy::earliest_finish) return true;
  double local = 0;
  double remote = 0;
  for (const WorkerState& worker_state : workers_) {
    const bool is_remote = worker_state.kind() == WorkerKind::remote;
    if (!worker_state.is_alive() ||
        (is_remote && cost_max() > 0 && worker_state.cost() > cost_max()))
      continue;
    if (is_remote && worker_state.speed() == 0 && worker_state.held() == 0) return true;
    (is_remote ? remote : local) += worker_state.speed();
  }
  return remote > kSignificantShare * local;
}

bool Scheduler::wants_tasks() const {
  // With one worker there is nothing to choose, and fewer tasks stay in the processor's cache.
  constexpr size_t kWaitingTasksForOneWorker = 4;
  return waiting_.size() < (workers_.size() == 1 ? kWaitingTasksForOneWorker : kWaitingTasksMax);
}

bool Scheduler::has_work_for(const Abilities& abilities) const {
  return std::ranges::any_of(waiting_, [&](const auto& entry) {
    const TaskState& state = tasks_.at(entry.second);
    return !state.only && abilities.satisfy(state.task->requirements);
  });
}

double Scheduler::total_speed() const {
  double speed = 0;
  for (const WorkerState& worker_state : workers_)
    speed += worker_state.is_alive() ? worker_state.speed() : 0;
  return speed;
}

void Scheduler::add_task(TaskPtr task, std::optional<WorkerId> only) {
  const TaskId id = task->id;
  const auto [entry, is_new] = tasks_.emplace(id, TaskState{std::move(task), only});
  CHECK(is_new);
  enqueue(entry->second);
}

TaskPtr Scheduler::complete(WorkerId id, const TaskResult& result, Clock::time_point now) {
  WorkerState& worker_state = workers_.at(id);
  if (!worker_state.holds(result.task)) return nullptr;
  if (result.missed_cache()) {
    worker_state.finish_untimed(result.task);
  } else {
    worker_state.finish(result.task, result.processor_time, now);
  }
  auto state = tasks_.extract(result.task);
  if (state.empty()) return nullptr;
  dequeue(state.mapped());
  return std::move(state.mapped().task);
}

bool Scheduler::fail(WorkerId id, TaskId task, RetryReason reason, Clock::time_point now) {
  WorkerState& worker_state = workers_.at(id);
  if (!worker_state.holds(task)) return false;
  worker_state.give_back(task, now);
  retry_or_abandon(task, id, reason);
  return true;
}

void Scheduler::cancel(JobId job) {
  for (auto& [id, state] : tasks_) {
    if (state.task->job == job) dequeue(state);
  }
  std::erase_if(tasks_, [&](const auto& entry) { return entry.second.task->job == job; });
}

void Scheduler::abandon_waiting(WorkerId last) {
  while (!waiting_.empty())
    abandon(tasks_.at(waiting_.begin()->second), last, RetryReason::worker_lost);
}

std::vector<Scheduler::Assignment> Scheduler::decide(Clock::time_point now, u64 bytes_left) {
  std::vector<Assignment> decisions;
  const bool review = now >= next_review();
  if (review) pass_deadlines(now);
  give_out_waiting(now, bytes_left, decisions);
  if (review && waiting_.empty()) copy_stragglers(now, decisions);
  if (review) last_review_ = now;
  return decisions;
}

Clock::time_point Scheduler::next_review() const {
  return workers_.size() < 2 || tasks_.empty() ? kNever : last_review_ + kReviewInterval;
}

void Scheduler::enqueue(TaskState& state) {
  if (!state.queue_entry) state.queue_entry = waiting_.emplace(state.task->rank, state.task->id);
}

void Scheduler::dequeue(TaskState& state) {
  if (state.queue_entry) waiting_.erase(*std::exchange(state.queue_entry, {}));
}

void Scheduler::retry_or_abandon(TaskId task, WorkerId worker, RetryReason reason) {
  constexpr std::array kLimits{limits::kTaskFailuresMax, limits::kTaskLossesMax,
                               limits::kTaskTransientErrorsMax};
  const auto found = tasks_.find(task);
  if (found == tasks_.end()) return;
  TaskState& state = found->second;
  std::erase(state.assignees, worker);
  state.failed_on.push_back(worker);

  // A failure counts toward the retry limit only if no other worker holds the task.
  const auto kind = static_cast<size_t>(reason);
  if (state.assignees.empty() && ++state.retry_counts[kind] >= kLimits[kind]) {
    if (state.only || (!regular_cpu() && !has_untried_worker(state)))
      return abandon(state, worker, reason);
    state.only = regular_cpu();
  }
  // Requeue it even if another worker holds it: that one is late, or there would be no second copy.
  enqueue(state);
  state.due = last_review_;
}

bool Scheduler::has_untried_worker(const TaskState& state) const {
  for (WorkerId id = 0; id < workers_.size(); ++id) {
    const WorkerState& worker_state = workers_[id];
    if (worker_state.role() == Role::regular && worker_state.is_able(*state.task) &&
        state.failures_on(id) == 0)
      return true;
  }
  return false;
}

void Scheduler::abandon(TaskState& state, WorkerId worker, RetryReason reason) {
  dequeue(state);
  abandoned_.push_back({state.task, reason, worker});
  tasks_.erase(abandoned_.back().task->id);
}

void Scheduler::give_out_waiting(Clock::time_point now, u64 bytes_left,
                                 std::vector<Assignment>& decisions) {
  std::vector<const TaskState*> kept_waiting;
  for (auto next = waiting_.begin(); next != waiting_.end();) {
    TaskState& state = tasks_.at((next++)->second);
    const bool is_ordinary = state.assignees.empty() && state.failed_on.empty();
    if (is_ordinary &&
        std::any_of(kept_waiting.begin(), kept_waiting.end(), [&](const TaskState* other) {
          return other->only == state.only && is_no_harder(*other->task, *state.task);
        })) {
      continue;
    }
    const std::span<const Candidate> candidates = find_candidates(state, now);
    // A task that is pinned to one worker ignores --strategy, and needs only room there.
    const Candidate* worker = choose(state.only ? Policy{Strategy::least_loaded} : policy_,
                                     candidates, size_of(*state.task, bytes_left));
    if (worker != nullptr) {
      decisions.push_back(assign(state, *worker, now));
    } else if (is_ordinary) {
      kept_waiting.push_back(&state);
    }
  }
}

std::span<const Candidate> Scheduler::find_candidates(const TaskState& state,
                                                      Clock::time_point now) {
  const Task& task = *state.task;
  const double cost_limit = state.only ? 0 : cost_max();
  // Written in place: with many workers, this loop is most of a decision.
  candidates_.resize(workers_.size());
  auto end = candidates_.begin();
  bool any_able = false;
  const auto consider = [&](std::span<const WorkerState> worker_states, bool any_role) {
    for (const WorkerState& worker_state : worker_states) {
      if ((worker_state.role() != Role::regular && !any_role) || !worker_state.is_able(task))
        continue;
      any_able = true;
      if (!worker_state.is_overdue() && (state.assignees.empty() || !worker_state.holds(task.id)))
        *end++ = worker_state.as_candidate(task, cost_limit, now);
    }
  };

  if (state.only) {
    consider({&workers_[*state.only], 1}, true);
  } else {
    consider(workers_, false);
    if (!any_able && cpu_ && has_regular_worker()) consider({&workers_[*cpu_], 1}, true);
  }
  // While the CPU has a thread to spare, the input is the limit, and a GPU could only add latency.
  if (!state.only && regular_cpu() && workers_[*cpu_].has_idle_thread()) {
    for (Candidate& worker : std::span(candidates_.begin(), end))
      worker.costs_too_much |= workers_[worker.id].kind() == WorkerKind::gpu && worker.is_timed();
  }
  // Keep only the workers on which the task has failed least often, however slow or busy they are.
  // Otherwise a fast server that keeps dropping its connection would use up all the retries.
  if (!state.failed_on.empty() && end != candidates_.begin()) {
    const auto retry_counts = [&](const Candidate& worker) { return state.failures_on(worker.id); };
    const size_t fewest =
        retry_counts(*std::ranges::min_element(candidates_.begin(), end, {}, retry_counts));
    end = std::remove_if(candidates_.begin(), end,
                         [&](const Candidate& worker) { return retry_counts(worker) != fewest; });
  }
  return {candidates_.begin(), end};
}

void Scheduler::pass_deadlines(Clock::time_point now) {
  for (WorkerState& worker_state : workers_) {
    for (const TaskPtr& task : worker_state.pass_deadlines(now)) {
      late_tasks_.push_back(task);
      const auto state = tasks_.find(task->id);
      if (state != tasks_.end() && state->second.assignees.size() < kTaskCopiesMax)
        enqueue(state->second);
    }
  }
}

// Duplicates slow tasks on idle workers. A task that is t late is assumed to need t more.
void Scheduler::copy_stragglers(Clock::time_point now, std::vector<Assignment>& decisions) {
  std::vector<const WorkerState*> idle;
  for (const WorkerState& worker_state : workers_) {
    if (worker_state.role() == Role::regular && worker_state.is_idle())
      idle.push_back(&worker_state);
  }
  if (idle.empty()) return;

  std::vector<std::pair<double, TaskId>> stragglers;
  for (const auto& [id, state] : tasks_) {
    if (!state.assignees.empty() && state.due != kNever && state.assignees.size() < kTaskCopiesMax)
      stragglers.emplace_back(std::abs(Seconds(state.due - now).count()), id);
  }
  std::sort(stragglers.rbegin(), stragglers.rend());

  for (const auto& [seconds_left, id] : stragglers) {
    TaskState& state = tasks_.at(id);
    const TaskSize size = size_of(*state.task);
    std::optional<Candidate> best;
    // Duplicate only if the copy should finish clearly sooner.
    double best_seconds =
        std::min(seconds_left / 1.5, seconds_left - Seconds(kStragglerGainMin).count());
    bool any_could = false;
    for (const WorkerState* worker_state : idle) {
      if (!worker_state->is_able(*state.task) || worker_state->holds(id)) continue;
      const Candidate worker = worker_state->as_candidate(*state.task, 0, now);
      any_could = true;
      const double seconds =
          worker.is_timed() ? seconds_to_finish(worker, size) : Seconds(kReviewInterval).count();
      if (!worker.has_room || seconds >= best_seconds) continue;
      best = worker;
      best_seconds = seconds;
    }
    if (best) {
      decisions.push_back(assign(state, *best, now));
    } else if (any_could) {
      return;
    }
  }
}

Scheduler::Assignment Scheduler::assign(TaskState& state, const Candidate& worker,
                                        Clock::time_point now) {
  const TaskSize size = size_of(*state.task);
  WorkerState& worker_state = workers_[worker.id];
  dequeue(state);

  retries_ += std::exchange(state.was_given_out, true) ? 1 : 0;
  // A worker that fell behind in the round-robin order does not get extra tasks to catch up.
  turn_ = std::max(turn_, worker.turn);
  worker_state.set_turn(turn_ + turn_taken(policy_, worker, size));

  Clock::time_point deadline = state.due = kNever;
  if (worker_state.kind() != WorkerKind::cpu && !state.only) {
    // For a worker whose speed is not yet measured, base the deadline on a slow link of 5 MB/s.
    constexpr double kSlowLink = 5e6;
    Candidate slow = worker;
    slow.speed = worker.is_timed() ? worker.speed : kSlowLink;
    const Seconds expected(seconds_to_finish(slow, size));
    state.due = worker.is_timed() ? now + ticks(expected) : now;
    deadline = now + ticks(kDeadlineFactor * expected) + kDeadlineGrace;
  }
  worker_state.take(state.task, !state.assignees.empty(), now, deadline);
  state.assignees.push_back(worker.id);
  return {worker.id, state.task};
}

double Scheduler::cost_max() const {
  return policy_.processors_are_scarce && regular_cpu() ? kWorthwhileCost * workers_[*cpu_].cost()
                                                        : 0;
}

std::optional<WorkerId> Scheduler::regular_cpu() const {
  return cpu_ && workers_[*cpu_].role() == Role::regular ? cpu_ : std::nullopt;
}

}  // namespace dragon
