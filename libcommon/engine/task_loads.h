// The part of the Coordinator that deals with a server's tasks whose files are not in the page
// cache. It has the Loader read their spans, and makes a task with that data inline. So no worker
// waits for an export that is slow or hangs.
#pragma once

#include "engine/messages.h"

namespace dragon {

class TaskLoads {
 public:
  // For a task in which a worker has missed the cache.
  std::vector<LoadRequest> begin(TaskPtr task);

  // Once all of a task's spans are loaded, returns the task to run in its place, with the same id.
  // That lacks the spans that could not be read, and so may have none.
  std::optional<Task> handle(Loaded& event);

  // If `original` was loaded, puts its spans and their errors back into the result.
  void restore(TaskId original, TaskSuccess& success);
  void forget(TaskId original) { tasks_.erase(original); }

 private:
  struct Loading {
    TaskPtr original;
    std::vector<Span> spans;
    std::vector<std::optional<InputError>> errors;
    size_t loads_left = 0;
  };

  std::unordered_map<TaskId, Loading> tasks_;
  std::unordered_map<u64, TaskId> by_rank_;  // Those that are still loading.
};

}  // namespace dragon
