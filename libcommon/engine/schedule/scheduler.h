// Decides which worker gets which task, and what follows when one is late, fails or is lost.
// Events and the time go in, decisions come out: no I/O, no clock, no threads, and no pointer to a
// worker. It belongs to one thread.
#pragma once

#include <array>
#include <map>
#include <utility>
#include <vector>

#include "engine/schedule/worker_state.h"

namespace dragon {

class Scheduler {
 public:
  struct Assignment {
    WorkerId worker;
    TaskPtr task;
  };

  // A task that has used up its retries.
  struct Abandoned {
    TaskPtr task;
    RetryReason reason;
    WorkerId worker;  // The last worker on which it failed.
  };

  explicit Scheduler(const Policy& policy = {}) : policy_(policy) {}

  // Ids count up from 0. The id of a worker that was removed may be used for it again.
  void add_worker(WorkerId id, const WorkerInfo& info, Role role);
  void remove_worker(WorkerId id);
  // Until its first result has been checked, a worker gets one task at a time, so that little is
  // computed twice.
  void set_unverified(WorkerId id, bool value) { workers_.at(id).set_unverified(value); }
  bool has_regular_worker() const;
  bool is_able(WorkerId id, const Task& task) const { return workers_.at(id).is_able(task); }
  const WorkerState& state_of(WorkerId id) const { return workers_.at(id); }

  // Whether servers do, or may be about to do, a significant share of the work.
  bool relies_on_servers() const;
  bool wants_tasks() const;
  // Whether a task is waiting that a further worker with these abilities could take.
  bool has_work_for(const Abilities& abilities) const;
  // Of all the workers together, in bytes per second. 0 until one has been timed.
  double total_speed() const;
  // With `only`, no other worker may have it.
  void add_task(TaskPtr task, std::optional<WorkerId> only = {});

  // Returns the task if this is its first result, from a worker that held it. Otherwise null.
  TaskPtr complete(WorkerId id, const TaskResult& result, Clock::time_point now);
  // False if the worker did not hold it.
  bool fail(WorkerId id, TaskId task, RetryReason reason, Clock::time_point now);
  // Forgets a job's tasks. Those that workers hold run on, and their answers are ignored.
  void cancel(JobId job);
  // Abandons all unassigned tasks, when no worker is left. `last` is the worker to blame.
  void abandon_waiting(WorkerId last);
  std::vector<Abandoned> take_abandoned() { return std::exchange(abandoned_, {}); }
  // The tasks that have missed a deadline or were held by a lost worker, even if another worker has
  // answered them. If the first worker hangs, it never frees their data.
  std::vector<TaskPtr> take_late_tasks() { return std::exchange(late_tasks_, {}); }

  // `bytes_left` is all the work known to remain, planned or not.
  std::vector<Assignment> decide(Clock::time_point now, u64 bytes_left);
  // Marks the workers that are late, and queues their unanswered tasks for other workers. decide()
  // does this only while some task is unanswered, so call it while the scheduler is idle().
  void pass_deadlines(Clock::time_point now);
  // When to call decide() again even if nothing happens.
  Clock::time_point next_review() const;

  // Whether every task has been answered.
  bool idle() const { return tasks_.empty(); }
  // How often a task was given out again, for any reason.
  u64 retries() const { return retries_; }

 private:
  using WaitQueue = std::multimap<TaskRank, TaskId>;

  // A task that has not been answered.
  struct TaskState {
    size_t failures_on(WorkerId worker) const { return std::ranges::count(failed_on, worker); }

    TaskPtr task;
    std::optional<WorkerId> only;
    std::optional<WaitQueue::iterator> queue_entry{};
    std::vector<WorkerId> assignees{};
    std::vector<WorkerId> failed_on{};  // One entry for each failure.
    bool was_given_out = false;
    // When its last assignee should finish. Never for the local CPU, where a delay means a slow
    // disk.
    Clock::time_point due{};
    std::array<unsigned, 3> retry_counts{};
  };

  void enqueue(TaskState& state);
  void dequeue(TaskState& state);
  void retry_or_abandon(TaskId task, WorkerId worker, RetryReason reason);
  bool has_untried_worker(const TaskState& state) const;
  void abandon(TaskState& state, WorkerId worker, RetryReason reason);
  void give_out_waiting(Clock::time_point now, u64 bytes_left, std::vector<Assignment>& decisions);
  // Valid until the next call.
  std::span<const Candidate> find_candidates(const TaskState& state, Clock::time_point now);
  void copy_stragglers(Clock::time_point now, std::vector<Assignment>& decisions);
  Assignment assign(TaskState& state, const Candidate& worker, Clock::time_point now);
  // The `cost_max` for WorkerState::as_candidate().
  double cost_max() const;
  std::optional<WorkerId> regular_cpu() const;

  Policy policy_;
  std::vector<WorkerState> workers_;
  std::optional<WorkerId> cpu_;
  std::unordered_map<TaskId, TaskState> tasks_;
  WaitQueue waiting_;
  std::vector<Candidate> candidates_;
  std::vector<Abandoned> abandoned_;
  std::vector<TaskPtr> late_tasks_;
  double turn_ = 0;
  Clock::time_point last_review_;
  u64 retries_ = 0;
};

}  // namespace dragon
