// The workers of one run or one server: passes on what the scheduler decides, has results checked,
// and keeps the accounts. It has no clock and no thread of its own, and belongs to one thread.
#pragma once

#include <map>
#include <optional>

#include "base/log.h"
#include "engine/schedule/cross_check.h"
#include "engine/schedule/scheduler.h"
#include "engine/settings.h"

namespace dragon {

struct WorkerStats {
  WorkerInfo info;
  Role role = Role::regular;
  bool is_alive = true;
  bool is_late = false;
  size_t queued = 0;
  u64 queued_bytes = 0;
  u64 tasks = 0;
  u64 bytes = 0;
  u64 bytes_sent = 0;  // Over a bus or a network.
  u64 errors = 0;
  Seconds processor_time{};  // This machine's.
  std::string last_error{};
};

class Dispatcher {
 public:
  struct Answer {
    TaskPtr task;
    TaskResult result;
    WorkerId worker;
  };

  // What ends a run only costs a service its worker, and the tasks that nobody else can do.
  enum class Term { run, service };

  Dispatcher(const WorkerSettings& settings, Term term, u64 seed, Log& log);

  // False until every kind that was asked for by name has been found.
  bool ready() const { return awaited_.empty(); }
  // Whether more workers may be about to join.
  bool expects_workers() const { return !expected_.empty(); }
  bool leans_on_servers() const { return !ready() || scheduler_.leans_on_servers(); }
  bool wants_tasks() const { return scheduler_.wants_tasks(); }
  bool idle() const { return scheduler_.idle(); }
  // Whether there is such a worker, alive and not held in reserve.
  bool offers(WorkerId id) const {
    return id < members_.size() && members_[id].stats.is_alive &&
           members_[id].stats.role == Role::regular;
  }
  std::optional<std::string> why_withdrawn(WorkerId id) const;
  bool is_able(WorkerId id, const Task& task) const { return scheduler_.is_able(id, task); }

  void add_task(TaskPtr task, std::optional<WorkerId> only = {}) {
    scheduler_.add_task(std::move(task), only);
  }
  // Returns whether anything was given out. Throws WorkerError if tasks wait and no worker is left.
  bool dispatch(Clock::time_point now, u64 bytes_left);
  Clock::time_point next_review() const {
    return ready() ? scheduler_.next_review() : Clock::time_point::max();
  }

  // Each task is answered once, or else abandoned. Throws WorkerError if the run cannot go on.
  std::optional<Answer> handle(WorkerEvent event, Clock::time_point now);
  std::vector<Scheduler::Abandoned> take_abandoned() { return scheduler_.take_abandoned(); }

  const std::string& name_of(WorkerId id) const { return members_.at(id).stats.info.name; }
  // By WorkerId.
  std::vector<WorkerStats> stats() const;
  // The servers and GPUs that have never joined, each with the reason.
  const std::map<std::string, std::string>& absent() const { return absent_; }
  u64 retries() const { return scheduler_.retries(); }
  // How often a worker has joined or been withdrawn.
  u64 changes() const { return changes_; }

 private:
  struct Member {
    Worker* worker;
    WorkerStats stats;
    bool is_banned = false;
  };

  std::optional<Answer> receive(event::Finished& event, Clock::time_point now);
  Answer accept(WorkerId id, TaskPtr task, TaskResult result);
  void count_error(WorkerId id, const std::string& cause, const std::string& consequence);
  void ban_worker(WorkerId id, const File& file);
  void withdraw(WorkerId id, const std::string& cause);
  void note(const event::Joined& event, Clock::time_point now);
  void note(const event::Failed& event, Clock::time_point now);
  void note(const event::Lost& event, Clock::time_point now);
  void note(const event::Rejected& event, Clock::time_point now);
  void note(const event::Notice& event, Clock::time_point now);
  static void note(const event::Fatal& event, Clock::time_point now);
  void note(const event::SearchBegan& event, Clock::time_point now);
  void note(const event::SearchEnded& event, Clock::time_point now);

  Term term_;
  std::set<WorkerKind> use_;
  std::set<WorkerKind> awaited_;
  std::set<WorkerKind> expected_;
  std::optional<Clock::time_point> first_server_joined_;
  Log& log_;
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
