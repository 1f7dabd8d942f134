// The part of the Coordinator that deals with one job. It joins the job's planner and assembler,
// and holds back input and planning while the job is over its memory budgets.
#pragma once

#include "engine/messages.h"
#include "engine/status.h"

namespace dragon {

class JobState {
 public:
  JobState(JobId id, JobSettings settings, Clock::time_point now);

  void handle(event::Inputs& event);
  void handle(event::FileExamined& event);
  // Returns the tasks that the journal has no result for.
  std::vector<TaskPtr> handle(event::Receipt& event);
  void accept(TaskSuccess success, const std::string& worker);
  void note_waiting_for_workers(Clock::time_point now) { startup_ = now - opened_; }

  // The next tasks to run, numbered from `next_id`, or nullopt if none can be planned now. Tasks
  // that may be in the journal are looked up first, so the list can be empty.
  std::optional<std::vector<TaskPtr>> plan(TaskId& next_id, bool relies_on_servers);
  // Acts on what the assembler has asked for. With `takes_results`, also moves the results that are
  // next in order into the coming delivery.
  void collect(bool takes_results, std::vector<Command>& commands);
  // With `may_end`, the delivery is marked as the last if nothing is left to do.
  void deliver(bool may_end, std::vector<Command>& commands);

  // How many batches of input the producer may have sent by now, counted from the start.
  u64 batches_allowed(size_t inline_bytes_in_use, bool could_run_tasks) const;
  u64 bytes_left() const { return assembler_.bytes_total() - assembler_.bytes_done(); }
  bool is_recheck() const { return settings_.is_recheck; }
  JobStatus status(size_t inline_bytes_in_use) const;

 private:
  void add(input::Begin& begin);
  void add(input::Data& data);
  void add(input::Abort& abort);
  void accept(const Task& task, TaskResult result);
  size_t backlog_bytes() const { return delivered_bytes_ + delivery_.bytes; }

  JobId id_;
  JobSettings settings_;
  Planner planner_;
  Assembler assembler_;

  std::optional<FileId> arriving_;  // The inline file whose data comes next.
  bool ignores_next_file_ = false;  // It is another attempt at a file that has failed already.
  u64 batches_received_ = 0;
  bool has_all_input_ = false;
  bool has_ended_ = false;

  size_t tasks_out_ = 0;  // Being run, or being looked up in the journal.
  size_t task_lookups_out_ = 0;
  size_t examinations_out_ = 0;
  Delivery delivery_;           // The next one.
  size_t delivered_bytes_ = 0;  // The memory of the deliveries that have no Receipt yet.

  u64 files_reread_ = 0;
  Clock::time_point opened_;
  Seconds startup_{};
};

}  // namespace dragon
