// Fresh random data for a device to hash in every algorithm that it offers, and the right answer.
#pragma once

#include "model/task.h"

namespace dragon::probe {

class Challenge {
 public:
  Challenge(TaskId id, const AlgorithmSet& algorithms);

  const TaskPtr& task() const { return task_; }
  // What is wrong with the result. Empty if nothing is.
  std::string examine(const TaskResult& result) const;

 private:
  TaskPtr task_;
};

}  // namespace dragon::probe
