#include "engine/workers/task_queue.h"

namespace dragon {

void TaskQueue::push(TaskPtr task) {
  {
    const std::lock_guard lock(mutex_);
    const TaskRank rank = task->rank;
    waiting_.emplace(rank, std::move(task));
  }
  changed_.notify_one();
}

TaskPtr TaskQueue::take() {
  std::unique_lock lock(mutex_);
  changed_.wait(lock, [&] { return closed_ || !waiting_.empty(); });
  return closed_ ? nullptr : pop();
}

TaskPtr TaskQueue::take_another(const RecipePtr& recipe, size_t held) {
  const std::lock_guard lock(mutex_);
  const bool allowed = !waiting_.empty() && waiting_.begin()->second->recipe == recipe &&
                       held * threads_ < taken_ + waiting_.size();
  return allowed ? pop() : nullptr;
}

void TaskQueue::note_read() {
  const std::lock_guard lock(mutex_);
  --taken_;
}

void TaskQueue::close() {
  const std::lock_guard lock(mutex_);
  closed_ = true;
  changed_.notify_all();
}

TaskPtr TaskQueue::pop() {
  ++taken_;
  return std::move(waiting_.extract(waiting_.begin()).mapped());
}

}  // namespace dragon
