// Implements --cross-check: picks results from GPUs and servers to recompute on the local CPU, and
// compares the two. No I/O. It belongs to one thread.
#pragma once

#include <random>
#include <unordered_map>

#include "engine/schedule/strategy.h"
#include "model/task.h"
#include "model/work_block.h"

namespace dragon {

class CrossCheck {
 public:
  struct Verdict {
    WorkerId suspect;
    TaskPtr task;
    TaskResult result;  // The CPU's result, which is always the one to use.
    // A file for which the suspect is wrong, if there is one.
    FilePtr wrong_about;
    // Why the suspect could not read a file that the CPU could, if there is one.
    std::optional<Failure> unread{};
  };

  // `share` is from 0 to 1.
  CrossCheck(double share, u64 seed) : sample_(share), random_(seed) {}

  // Every result of the worker is checked, until one has been found right.
  void check_until_verified(WorkerId worker) { records_[worker].is_unverified = true; }
  bool is_verified(WorkerId worker) const { return !records_.at(worker).is_unverified; }
  // Whether any result of the worker was used without a check.
  bool was_trusted(WorkerId worker) const { return records_.at(worker).was_trusted; }

  // Returns null if the result needs no check. Otherwise takes it, and returns a task for the CPU.
  TaskPtr intercept(WorkerId worker, const TaskPtr& task, TaskResult& result);

  bool is_check(TaskId task) const { return pending_.contains(task); }
  Verdict judge(TaskResult check);
  void cancel(JobId job) {
    std::erase_if(pending_, [&](const auto& entry) { return entry.second.task->job == job; });
  }

 private:
  struct Record {
    bool is_unverified = false;
    bool was_trusted = false;
  };

  struct PendingCheck {
    WorkerId suspect;
    TaskPtr task;
    TaskResult claim;
  };

  std::bernoulli_distribution sample_;
  std::mt19937_64 random_;
  std::unordered_map<WorkerId, Record> records_;
  std::unordered_map<TaskId, PendingCheck> pending_;
};

}  // namespace dragon
