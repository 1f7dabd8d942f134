// Submits clients' requests to the server's Engine, in an order that shares the workers fairly
// among the clients, and publishes the state of the devices. Any thread may use it.
#pragma once

#include "engine/engine.h"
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
  using OnChange = std::function<void(const PoolStatus&)>;

  // `on_change` runs on `loop` when the workers have started, and whenever a device comes or goes
  // after that. If the engine fails, its error is thrown on `loop`.
  RequestQueue(net::Loop& loop, const WorkerSettings& settings, ServerState& state, Log& log,
               OnChange on_change);

  // `reply` is called once, on any thread.
  void submit(protocol::Request request, Client& client, Reply reply);

 private:
  // The cookie of each task.
  struct Pending {
    protocol::RequestId request;
    u64 tag;
    Reply reply;
  };

  void answer(command::AnswerTask answer);
  void publish(const PoolStatus& status, bool has_changed);

  net::Loop& loop_;
  ServerState& state_;
  OnChange on_change_;
  std::map<WorkerId, GpuSensors> sensors_;  // Only the engine's thread uses them.

  std::mutex mutex_;  // Guards the next two, and Client::finish_tag.
  RecipeCache recipes_;
  u64 virtual_time_ = 0;

  Engine engine_;
};

}  // namespace dragon::serve
