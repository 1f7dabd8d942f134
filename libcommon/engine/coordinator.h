// Makes all of an engine's decisions: what to plan, who runs it, and what is delivered when. It
// takes events and the time, and returns commands, so it has no I/O, clock or threads. The Engine
// runs it on a real thread, and the simulations on a fake clock:
//
//   loop: handle() each event; advance(); carry out take_commands(); wait until next_wakeup()
#pragma once

#include "engine/dispatcher.h"
#include "engine/job_state.h"
#include "engine/schedule/gpu_start_policy.h"
#include "engine/task_loads.h"

namespace dragon {

class Coordinator {
 public:
  Coordinator(const DispatchSettings& settings, Clock::time_point now);
  Coordinator(const Coordinator&) = delete;
  Coordinator& operator=(const Coordinator&) = delete;
  ~Coordinator() = default;

  // These throw WorkerError on a failure that ends every job. Only take_commands() may follow it.
  void handle(Event event, Clock::time_point now);
  void advance(Clock::time_point now);

  std::vector<Command> take_commands() { return std::exchange(commands_, {}); }
  // When to call advance() even if no event comes.
  Clock::time_point next_wakeup() const;

  bool has_job(JobId job) const { return jobs_.contains(job); }
  // How many event::Inputs the job's producer may have sent by now.
  u64 batches_allowed(JobId job, size_t inline_bytes_in_use) const;
  JobStatus status_of(JobId job, size_t inline_bytes_in_use) const;
  const Dispatcher& dispatcher() const { return dispatcher_; }

 private:
  // A task that a client has sent to a server.
  struct Submitted {
    TaskId first_id;  // It gets another once it has been loaded.
    std::optional<WorkerId> only;
    std::any cookie;
  };

  void on(WorkerEvent& event);
  void on(event::JobOpened& event);
  void on(event::Inputs& event);
  void on(event::Receipt& event);
  void on(event::FromLoader& event);
  void on(Loaded& event);
  void on(Examined& event);
  void on(event::JobStopped& event);
  void on(event::JobClosed& event);
  void on(event::TaskSubmitted& event);
  JobState* find(JobId job);
  void share_memory();
  void plan();
  void consider_starting_gpus();
  void run_submitted(Task task, Submitted submitted);
  void fail_abandoned_tasks();
  void answer(TaskId task, std::variant<TaskSuccess, TaskFailure> outcome);
  bool waits_for_absent_workers() const;
  u64 bytes_left() const;

  std::vector<Command> commands_;
  Dispatcher dispatcher_;
  bool is_server_;
  Abilities gpu_abilities_;
  std::map<JobId, JobState> jobs_;
  JobId last_planned_job_ = 0;
  std::unordered_map<TaskId, Submitted> submitted_;
  TaskLoads task_loads_;
  TaskId next_task_ = 0;
  Clock::time_point now_;
  Clock::time_point earliest_end_;
  std::optional<GpuStartPolicy> gpu_start_{std::in_place};  // Until they have been started.
};

}  // namespace dragon
