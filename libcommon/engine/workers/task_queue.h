// The tasks that a local worker holds, shared among its threads in input order.
#pragma once

#include <atomic>
#include <condition_variable>
#include <map>
#include <mutex>

#include "model/task.h"

namespace dragon {

class TaskQueue {
 public:
  explicit TaskQueue(unsigned threads) : threads_(threads) {}

  void push(TaskPtr task);

  // Waits for a task. Null once the queue is closed.
  TaskPtr take();
  // For a thread that has `held` tasks and room for more. Null unless the next task has the same
  // recipe and the thread is below its share: two long files belong on two cores, not in two lanes.
  TaskPtr take_another(const RecipePtr& recipe, size_t held);
  // A task that was taken has been read to its end.
  void note_read();

  void close();
  bool closed() const { return closed_; }

 private:
  TaskPtr pop();

  unsigned threads_;
  std::atomic<bool> closed_ = false;
  std::mutex mutex_;
  std::condition_variable changed_;
  std::multimap<TaskRank, TaskPtr> waiting_;
  size_t taken_ = 0;
};

}  // namespace dragon
