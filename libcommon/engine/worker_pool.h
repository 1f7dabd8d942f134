// Starts the workers that the settings allow, and owns them. Belongs to one thread.
#pragma once

#include "base/mailbox.h"
#include "engine/settings.h"
#include "engine/workers/cpu/cpu_worker.h"
#include "engine/workers/gpu/gpu.h"

namespace dragon {

// A mailbox that workers can post to.
template <class Message>
class Inbox final : public WorkerEvents, public Mailbox<Message> {
 public:
  void post(WorkerEvent event) override { Mailbox<Message>::post(std::move(event)); }
  void send(Message message) { Mailbox<Message>::post(std::move(message)); }
};

class WorkerPool {
 public:
  // GPUs are self-tested on `algorithms`. Throws WorkerError if --use remote has no server to use.
  WorkerPool(const WorkerSettings& settings, const AlgorithmSet& algorithms,
             std::shared_ptr<Storage> storage, std::shared_ptr<WorkerEvents> events);

  const CpuSettings& cpu() const { return cpu_; }

  // Starts the GPUs, unless they were explicitly requested and so have started already.
  void start_gpus_once();

 private:
  std::shared_ptr<Storage> storage_;
  std::shared_ptr<WorkerEvents> events_;
  CpuSettings cpu_;
  std::optional<GpuSettings> gpus_to_start_;
  std::vector<std::unique_ptr<WorkerGroup>> workers_;
};

}  // namespace dragon
