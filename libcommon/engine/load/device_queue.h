// The request queue of one storage device: decides which operation runs next, and turns the results
// into events. No I/O, clock or threads; the Loader calls it under its lock.
#pragma once

#include <list>

#include "engine/load/depth_policy.h"
#include "engine/load/load_budget.h"
#include "engine/load/read_order.h"

namespace dragon {

class DeviceQueue {
 public:
  struct Settings {
    DepthPolicy::Settings depth;
    bool has_slow_seeks = false;
    u64 request_bytes_max = kUnlimited;
    size_t open_files_max = 1;
  };

  // It appends to `events`.
  DeviceQueue(const Settings& settings, LoadBudget& budget, std::vector<LoaderEvent>& events);

  void add(LoadRequest request, Clock::time_point now);
  void add(operation::Examine examination) { chores_.emplace_back(std::move(examination)); }
  void stop_gathering(std::optional<JobId> job) { order_.stop_gathering(job); }

  // Ends the loads from `first` to `last` without an event.
  void cancel(const LoadId& first, const LoadId& last);
  // Makes each of a job's loads fail, once it has no operation in flight.
  void stop(JobId job);
  // Ends the loads of all jobs with Loaded::Kind::returned.
  void return_loads();
  // For a device that hangs: everything that is not in flight fails.
  void fail_all();

  // The next operation to run, if the depth and the budget allow one. Each must be passed to
  // finish() or to time_out(), and each Read's buffer to free_buffer().
  std::optional<Operation> next(Clock::time_point now);
  void finish(const Operation& operation, OperationResult result, Clock::time_point now);
  void time_out(const Operation& operation, Clock::time_point now);
  void free_buffer(LoadState& load, u64 buffer_bytes) {
    budget_.free_buffer(account_, load, buffer_bytes);
  }
  Clock::time_point next_wakeup() const { return order_.next_wakeup(); }

  bool is_idle() const { return in_flight_ == 0; }
  bool awaits_memory() const { return awaits_memory_; }
  QueueStats stats(Clock::time_point now) const;

 private:
  std::optional<Operation> choose(Clock::time_point now);
  std::optional<operation::Read> read_next_block(const LoadPtr& load);
  LoadPtr begin_next_load(Clock::time_point now);
  u64 request_bytes() const;
  void count_finished(Clock::time_point now);
  void finish_read(const operation::Read& read, OperationResult result);
  void deliver_blocks(const LoadPtr& load, bool has_failed_too_often);
  void fail(const LoadPtr& load, InputError error);
  void end(const LoadPtr& load, std::optional<Loaded> event);
  std::vector<LoadPtr> loads_from(const LoadId& first, const LoadId& last) const;

  Settings settings_;
  LoadBudget& budget_;
  std::vector<LoaderEvent>& events_;
  LoadBudget::Account account_;
  DepthPolicy policy_;
  ReadOrder order_;
  std::map<LoadId, LoadPtr> begun_;
  std::list<LoadPtr> with_blocks_left_;  // Of those, in the order in which they began.
  std::deque<Operation> chores_;         // What needs no memory, and so goes first.
  std::vector<LoadPtr> stopping_;        // They fail when the next operation ends.
  unsigned in_flight_ = 0;
  bool awaits_memory_ = false;

  QueueStats stats_;
  Clock::time_point busy_since_;
};

}  // namespace dragon
