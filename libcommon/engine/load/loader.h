// The I/O stage: reads files ahead of the workers. Each storage device has a queue of its own, and
// each operation in flight has a thread. Only the engine's thread calls it.
#pragma once

#include <functional>

#include "engine/load/load_state.h"
#include "io/io_threads.h"
#include "io/storage.h"

namespace dragon {

class Loader {
 public:
  struct Settings {
    u64 memory_bytes;
    size_t descriptors_max;
  };
  // These are called on any thread, one at a time, and must not block.
  struct Hooks {
    std::function<void(std::vector<LoaderEvent>)> on_events;
    std::function<void(const std::string& cause)> on_failure;  // The Loader cannot go on.
  };

  Loader(const std::shared_ptr<Storage>& storage, const Settings& settings, Hooks hooks);
  Loader(const Loader&) = delete;
  Loader& operator=(const Loader&) = delete;
  ~Loader();

  // Unless `more_may_follow`, no queue with loads of that job waits to gather further ones.
  void load(std::optional<JobId> job, std::vector<LoadRequest> requests, bool more_may_follow);
  void examine(operation::Examine examination);
  // Ends the loads from `first` to `last` without an event.
  void cancel(const LoadId& first, const LoadId& last);
  // See DeviceQueue::stop().
  void stop(JobId job);
  // Stops counting the buffers that these tasks refer to, since a worker that hangs may never free
  // them. Otherwise no memory might be left to read anything for the other workers.
  void exclude_from_budget(const std::vector<TaskPtr>& tasks);

  // Starts what has become due, and passes on events that were held back to make a batch. Returns
  // when to call it again.
  Clock::time_point poll();
  std::vector<DeviceStats> stats() const;

 private:
  class Shared;

  std::shared_ptr<Storage> storage_;
  DeviceFinder devices_;
  IoThreads threads_;
  std::shared_ptr<Shared> shared_;  // Threads that hang, and buffers, keep it alive.
};

}  // namespace dragon
