// Runs clients' requests on this machine's workers, or a gateway's servers, through the same crew
// and scheduler as any other run, and shares the bytes out among the clients. It belongs to the
// main loop's thread.
#pragma once

#include "engine/dispatcher.h"
#include "engine/worker_pool.h"
#include "protocol/request.h"
#include "tools/serve/gpu_sensors.h"
#include "tools/serve/server_state.h"

namespace dragon::serve {

class RequestQueue {
 public:
  struct Success {
    protocol::DeviceId device;
    RecipePtr recipe;
    TaskResult result;
  };
  using Outcome = std::variant<Success, protocol::ErrorMessage>;
  using Reply = std::function<void(Outcome)>;

  // `on_change` is called when it has become ready, and when a device comes or goes after that.
  RequestQueue(net::Loop& loop, const WorkerSettings& settings, ServerState& state, Log& log,
               std::function<void()> on_change);
  RequestQueue(const RequestQueue&) = delete;
  RequestQueue& operator=(const RequestQueue&) = delete;
  ~RequestQueue();

  net::Loop& loop() const { return loop_; }
  // `reply` is called once, on this thread.
  void submit(protocol::Request request, Client& client, Reply reply);

 private:
  class Events;

  struct Pending {
    protocol::RequestId request;
    u64 tag;
    Reply reply;
  };

  void handle(WorkerEvent event);
  void announce_changes();
  void dispatch();
  void publish();
  RecipePtr intern(const RecipePtr& recipe);

  net::Loop& loop_;
  ServerState& state_;
  u64 memory_bytes_;
  std::function<void()> on_change_;
  std::shared_ptr<Events> events_;
  std::unordered_map<TaskId, Pending> pending_;
  WorkerPool workers_;
  Dispatcher dispatcher_;
  net::Timer review_;
  net::Timer publication_;
  std::map<WorkerId, GpuSensors> sensors_;
  std::vector<RecipePtr> recipes_;
  TaskId next_task_ = 0;
  u64 virtual_time_ = 0;
  bool has_started_ = false;
  u64 changes_announced_ = 0;
};

}  // namespace dragon::serve
