// Anything that turns tasks into results. A worker never retries and never decides anything: it
// reports, and the scheduler acts.
#pragma once

#include <memory>
#include <string>
#include <variant>

#include "model/gpu_info.h"
#include "model/worker_info.h"

namespace dragon {

// One thread calls it.
class Worker {
 public:
  virtual ~Worker() = default;

  // Does not block. The task meets the worker's abilities, and is within its window.
  virtual void submit(TaskPtr task) = 0;

  // Over a bus or a network, so far.
  virtual u64 bytes_sent() const { return 0; }
  virtual std::optional<GpuStats> gpu_stats() const { return {}; }
};

namespace event {

// The worker is ready for tasks, perhaps after it was lost. It lives as long as its WorkerGroup.
struct Joined {
  Worker* worker;
  WorkerInfo info;
};
// A file that cannot be read is a result too: see SpanResult::input_error.
struct Finished {
  const Worker* worker;
  TaskResult result;
};
// The worker gives one task back, and carries on.
struct Failed {
  const Worker* worker;
  TaskId task;
  RetryReason reason;
  std::string cause;
};
// None of its open tasks will be answered, and it takes no more.
struct Lost {
  const Worker* worker;
  std::string cause;
};
// A device or a server cannot be used.
struct Rejected {
  std::string name;
  std::string cause;
};
// Something else that the user should know.
struct Notice {
  std::string subject;
  std::string text;
};
// A worker group has hit an error, such as running out of memory, and may never answer again.
struct Fatal {
  std::string subject;
  std::string cause;
};
// Workers of this kind may be about to join, until the next SearchEnded.
struct SearchBegan {
  WorkerKind kind;
};
// Stop waiting for more workers of this kind. If none was found, `absence` says why.
struct SearchEnded {
  WorkerKind kind;
  std::string absence{};
  bool needs_warning =
      false;  // The absence comes from a fault, even if nobody asked for this kind.
};

}  // namespace event

using WorkerEvent =
    std::variant<event::Joined, event::Finished, event::Failed, event::Lost, event::Rejected,
                 event::Notice, event::Fatal, event::SearchBegan, event::SearchEnded>;

class WorkerEvents {
 public:
  virtual ~WorkerEvents() = default;

  // From any thread. Does not block.
  virtual void post(WorkerEvent event) = 0;
};

// Finds the workers of one kind, perhaps in the background, and owns them. Destroying it stops
// them, whatever tasks they hold.
class WorkerGroup {
 public:
  virtual ~WorkerGroup() = default;
};

}  // namespace dragon
