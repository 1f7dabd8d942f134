// What the scheduler knows of one worker: what it holds, and how it has done so far.
#pragma once

#include <algorithm>
#include <unordered_map>

#include "base/rate.h"
#include "engine/schedule/strategy.h"
#include "model/task.h"
#include "model/worker_info.h"

namespace dragon {

// A worker that costs more processor time than it saves is tried again this often.
constexpr std::chrono::seconds kCostRetryInterval{2};
// The work that a GPU may hold until its speed and cost are known.
constexpr u64 kGpuSampleBytes = 16 * kMiB;

enum class Role {
  regular,
  // Excluded by --use, but kept for cross-checks and for tasks that no regular worker can run.
  reserve,
};

class WorkerState {
 public:
  WorkerState(WorkerId id, const WorkerInfo& info, Role role);

  WorkerKind kind() const { return kind_; }
  Role role() const { return role_; }
  bool is_alive() const { return alive_; }
  bool is_able(const Task& task) const { return alive_ && abilities_.satisfy(task.requirements); }
  // It has missed a deadline, and has not returned any task since.
  bool is_overdue() const { return overdue_; }
  // It holds no tasks, or only duplicates of other workers' tasks.
  bool is_idle() const { return alive_ && !overdue_ && held_.size() == spare_copies_; }
  bool has_idle_thread() const { return held_.size() < threads_; }
  bool holds(TaskId task) const { return held_.contains(task); }
  size_t held() const { return held_.size(); }
  u64 held_bytes() const { return held_bytes_; }

  double speed() const { return speed_; }
  // Local CPU seconds per byte that it hashes. 0 until there are enough samples.
  double cost() const { return cost_; }
  // `cost_max` is the highest acceptable cost(), or 0 for no limit. Inline, as it is called for
  // every worker in every decision.
  Candidate as_candidate(const Task& task, double cost_max, Clock::time_point now) const;

  void take(const TaskPtr& task, bool is_spare_copy, Clock::time_point now,
            Clock::time_point deadline);
  void finish(TaskId task, Seconds processor_time, Clock::time_point now);
  // For a task that ended early through no fault of the worker, and so says nothing of its speed.
  void finish_untimed(TaskId task) { release(task); }
  void give_back(TaskId task, Clock::time_point now);
  // Returns the tasks whose deadlines have passed since the last call.
  std::vector<TaskPtr> pass_deadlines(Clock::time_point now);
  void set_unverified(bool value) { unverified_ = value; }
  void set_turn(double turn) { turn_ = turn; }
  // Returns the tasks that it held.
  std::vector<TaskPtr> close();

 private:
  struct HeldTask {
    // Even an empty file takes some time.
    u64 bytes() const { return std::max<u64>(task->bytes, 1); }
    bool is_long() const { return task->requirements.long_messages; }

    TaskPtr task;
    bool is_spare_copy;
    Clock::time_point since;
    Clock::time_point deadline;
  };

  HeldTask release(TaskId task);

  WorkerId id_;
  WorkerKind kind_;
  Role role_;
  Abilities abilities_;
  double latency_;
  unsigned threads_;
  bool alive_ = true;
  bool unverified_ = false;
  bool overdue_ = false;

  std::unordered_map<TaskId, HeldTask> held_;
  size_t held_long_ = 0;
  size_t spare_copies_ = 0;
  u64 held_bytes_ = 0;

  double speed_ = 0;
  double chain_time_ = 0;
  double cost_ = 0;
  double turn_ = 0;
  Clock::time_point last_taken_;
  Clock::time_point error_forgotten_ = Clock::time_point::min();

  u64 finished_ = 0;  // Tasks, of which a large one counts as several.
  RateMeter speed_meter_;
  CostMeter chain_meter_;
  CostMeter cost_meter_;
};

inline Candidate WorkerState::as_candidate(const Task& task, double cost_max,
                                           Clock::time_point now) const {
  const bool is_long = task.requirements.long_messages;
  const bool is_local = kind_ != WorkerKind::remote;
  const size_t queued = is_long ? held_long_ : held_.size() - held_long_;
  size_t window = is_long ? abilities_.long_window : abilities_.window;
  // A link may be very slow, or cost too much CPU time, so give a server or a GPU only one or two
  // tasks until both have been measured and the cost is acceptable.
  const bool has_link = kind_ != WorkerKind::cpu;
  const bool is_untested = speed_ == 0 || (cost_max > 0 && (cost_ == 0 || cost_ > cost_max));
  if (has_link && is_untested)
    window = std::min<size_t>(window, task.bytes > kRemoteLinkBytes ? 1 : 2);
  // A launch costs the same however few tasks it has, so a GPU is measured on a small batch.
  if (kind_ == WorkerKind::gpu && is_untested && held_bytes_ < kGpuSampleBytes)
    window = is_long ? abilities_.long_window : abilities_.window;
  if (unverified_) window = std::min<size_t>(window, 1);
  const bool has_memory = held_.empty() || held_bytes_ + task.bytes <= abilities_.window_bytes;
  return {.id = id_,
          .is_local = is_local,
          .has_room = queued < window && has_memory,
          .had_error = now < error_forgotten_,
          .costs_too_much = has_link && cost_max > 0 && cost() > cost_max &&
                            now - last_taken_ < kCostRetryInterval,
          .speed = speed_,
          .chain_time = chain_time_,
          .latency = latency_,
          .queued = queued,
          .window = window,
          .queued_bytes = held_bytes_,
          .turn = turn_};
}

}  // namespace dragon
