// The part of the Coordinator that deals with workers. It keeps track of which have joined, turns
// the scheduler's decisions into commands, has results cross-checked, and keeps the statistics.
#pragma once

#include <set>

#include "engine/messages.h"
#include "engine/schedule/cross_check.h"
#include "engine/schedule/scheduler.h"
#include "engine/status.h"

namespace dragon {

struct DispatchSettings {
  std::set<WorkerKind> use;  // For this and the next two, see WorkerSettings.
  Policy policy{};
  double cross_check = 0;
  // A server survives lost workers and wrong digests. Only the tasks that no worker can run fail.
  bool is_server = false;
  u64 seed = 0;
  Abilities gpu_abilities{.algorithms = AlgorithmSet().set()};  // Of GPUs that have not started.
};

class Dispatcher {
 public:
  // It appends to `commands`.
  Dispatcher(const DispatchSettings& settings, std::vector<Command>& commands);

  // False until the search for each kind of worker named by --use has succeeded.
  bool ready() const { return awaited_.empty(); }
  // Whether more workers may be about to join.
  bool expects_workers() const { return !expected_.empty(); }
  bool relies_on_servers() const { return !ready() || scheduler_.relies_on_servers(); }
  bool wants_tasks() const { return scheduler_.wants_tasks(); }
  const Scheduler& scheduler() const { return scheduler_; }
  // Why the worker that a client chose cannot run this task, or nullopt if it can.
  std::optional<TaskFailure> refusal(WorkerId id, const Task& task) const;

  void add_task(TaskPtr task, std::optional<WorkerId> only = {});
  void cancel(JobId job);
  // Returns whether any task was assigned. If tasks wait and no worker is left, a server abandons
  // them, and any other tool gets a WorkerError.
  bool dispatch(Clock::time_point now, u64 bytes_left);
  Clock::time_point next_review() const {
    return ready() ? scheduler_.next_review() : Clock::time_point::max();
  }

  // Returns each task's result at most once. Throws WorkerError if the run cannot go on.
  std::optional<TaskSuccess> handle(WorkerEvent event, Clock::time_point now);
  std::vector<Scheduler::Abandoned> take_abandoned() { return scheduler_.take_abandoned(); }
  std::vector<TaskPtr> take_late_tasks() { return scheduler_.take_late_tasks(); }

  const WorkerStats& stats_of(WorkerId id) const { return members_.at(id).stats; }
  size_t worker_count() const { return members_.size(); }
  // Takes bytes whose result was not used out of a worker's statistics.
  void discount(WorkerId id, u64 bytes) { members_.at(id).stats.bytes -= bytes; }
  PoolStatus status() const;
  // How often a worker has joined or been withdrawn.
  u64 changes() const { return changes_; }

 private:
  struct Member {
    Worker* worker;
    WorkerStats stats;
  };

  std::optional<TaskSuccess> receive(event::Finished& event, Clock::time_point now);
  TaskSuccess accept(WorkerId id, TaskPtr task, TaskResult result);
  void count_error(WorkerId id, const std::string& cause, const std::string& consequence);
  void ban_worker(WorkerId id, const File& file);
  void withdraw(WorkerId id, const std::string& cause);
  void log(command::LogMessage message) { commands_.emplace_back(std::move(message)); }
  void note(const event::Joined& event, Clock::time_point now);
  void note(const event::Failed& event, Clock::time_point now);
  void note(const event::Lost& event, Clock::time_point now);
  void note(const event::Rejected& event, Clock::time_point now);
  void note(const event::Notice& event, Clock::time_point now);
  static void note(const event::Fatal& event, Clock::time_point now);
  void note(const event::SearchBegan& event, Clock::time_point now);
  void note(const event::SearchEnded& event, Clock::time_point now);

  std::vector<Command>& commands_;
  bool is_server_;
  std::set<WorkerKind> use_;
  std::set<WorkerKind> awaited_;
  std::set<WorkerKind> expected_;
  std::optional<Clock::time_point> first_server_joined_;
  Scheduler scheduler_;
  CrossCheck cross_check_;
  std::vector<Member> members_;  // By WorkerId.
  std::unordered_map<const Worker*, WorkerId> ids_;
  std::map<std::string, std::string> absent_;
  WorkerId cpu_ = 0;
  WorkerId last_withdrawn_ = 0;
  u64 changes_ = 0;
};

}  // namespace dragon
