// The part of the Coordinator that deals with one job. It joins the job's planner and assembler to
// the Loader and the journal, and holds back input and planning while the job is over its memory
// budgets.
//
// A file goes through these steps, of which the first two are often skipped: a lookup in the
// LinkStore; lookups in the Journal, until it has no more; and planning from there on.
#pragma once

#include "engine/messages.h"
#include "engine/status.h"

namespace dragon {

// What the jobs of one engine use together.
struct MemoryUse {
  size_t busy_jobs = 0;     // That have unfinished files.
  size_t reading_jobs = 0;  // That have had files other than inline ones.
  size_t link_caches = 0;
  u64 record_bytes = 0;
};

class JobState {
 public:
  // It appends to `commands`.
  JobState(JobId id, JobSettings settings, std::vector<Command>& commands, Clock::time_point now);

  void handle(event::Inputs& event);
  void handle(event::Receipt& event);
  void handle(Loaded& event);
  void handle(Examined& event);
  void accept(TaskSuccess success, const std::string& worker);
  std::vector<UnusedWork> take_unused_work() { return assembler_.take_unused_work(); }
  void stop();
  void note_waiting_for_workers(Clock::time_point now) { startup_ = now - opened_; }

  // The budgets are for all the jobs together, and each that needs a part gets an equal one.
  void count_in(MemoryUse& use) const;
  void share_memory(const MemoryUse& use);

  // The next tasks to run, numbered from `next_id`. Empty if none can be planned now.
  std::vector<TaskPtr> plan(TaskId& next_id, bool relies_on_servers);
  // Acts on what the assembler has asked for. With `takes_results`, also moves the results that are
  // next in order into the coming delivery.
  void collect(bool takes_results);
  // With `may_end`, the delivery is marked as the last if nothing is left to do.
  void deliver(bool may_end);

  // How many batches of input the producer may have sent by now, counted from the start.
  u64 batches_allowed(size_t inline_bytes_in_use, bool could_run_tasks) const;
  u64 batches_received() const { return batches_received_; }
  // Whether plenty of cached files wait to be planned. More input would then only push the engine's
  // own data out of the processor's cache.
  bool has_enough_input() const;
  u64 bytes_left() const { return assembler_.bytes_total() - assembler_.bytes_done(); }
  bool has_all_input() const { return has_all_input_; }
  bool is_recheck() const { return settings_.is_recheck; }
  JobStatus status(size_t inline_bytes_in_use) const;

 private:
  void add(input::Begin& begin);
  void add(input::Data& data);
  void add(input::Abort& abort);
  void take_evicted_links();
  void resume_or_start(FileId file);
  void start(FileId file, ReadMode mode);
  void cancel_load(FileId file);
  void replay(JournalLookup& lookup);
  void request_lookups();
  void request_loads();
  void keep_in_journal(const Task& task, const Span& span, const SpanResult& result,
                       const std::string& worker);
  std::optional<FileId> plan_limit() const;
  bool has_room_for_records() const;
  u64 record_bytes() const { return assembler_.record_bytes() + backlog_bytes(); }
  u64 share_of(u64 budget) const { return budget / std::max<size_t>(use_.busy_jobs, 1); }
  size_t backlog_bytes() const { return delivered_bytes_ + delivery_.bytes; }

  JobId id_;
  JobSettings settings_;
  std::vector<Command>& commands_;
  MemoryUse use_;
  Planner planner_;
  Assembler assembler_;

  std::optional<FileId> arriving_;  // The inline file whose data comes next.
  bool ignores_next_file_ = false;  // It is another attempt at a file that has failed already.
  u64 batches_received_ = 0;
  bool has_had_references_ = false;
  bool has_all_input_ = false;
  bool is_stopped_ = false;
  bool has_ended_ = false;

  std::map<FileId, u32> loads_;  // The attempts that the Loader is reading, or is about to.
  std::vector<LoadRequest> new_loads_;
  bool loader_expects_more_ = false;

  std::set<FileId> to_look_up_;  // In the journal.
  std::map<FileId, bool>
      is_replayed_;  // For each file that waits for the journal, or for its turn.
  size_t lookups_out_ = 0;
  bool has_evicted_links_ = false;

  size_t tasks_out_ = 0;
  std::set<FileId> examined_files_;  // The Loader has yet to answer.
  Delivery delivery_;                // The next one.
  size_t delivered_bytes_ = 0;       // The memory of the deliveries that have no Receipt yet.

  u64 files_reread_ = 0;
  Clock::time_point opened_;
  Seconds startup_{};
};

}  // namespace dragon
