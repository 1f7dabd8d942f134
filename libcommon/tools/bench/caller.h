// A connection to a server that is used one step at a time, for what the pipeline has no way to
// ask. Belongs to one thread. If the connection fails, WorkerError is thrown.
#pragma once

#include "engine/workers/remote/remote.h"
#include "tools/bench/figures.h"

namespace dragon::bench {

class Caller final : private net::Session::Listener {
 public:
  // Waits for CAPABILITIES.
  explicit Caller(const RemoteSettings& server);
  Caller(const Caller&) = delete;
  Caller& operator=(const Caller&) = delete;
  ~Caller() override;

  const wire::Capabilities& capabilities() const { return *capabilities_; }
  bool is_on_this_machine() const { return is_on_this_machine_; }

  // The device hashes data that the server makes by repeating a little of ours.
  Figure measure_device(const wire::DeviceStatus& device, const Recipe& recipe, Seconds length);
  // Ping-pong, in sizes from a byte to the greatest.
  std::vector<SweepPoint> sweep();

 private:
  void on(wire::Capabilities capabilities) override;
  void on(wire::ClientConnection::Answer answer) override { on_answer_(answer.result); }
  void on(wire::ErrorMessage refusal) override;
  void on(const wire::ClientConnection::Echo& echo) override { on_echo_(echo.payload); }
  void on(wire::Trouble trouble) override;

  std::string name_;
  std::string subject_;  // Of a refusal: the device that was last asked, or else the server.
  net::Loop loop_;
  net::Session session_;
  std::optional<wire::Capabilities> capabilities_;
  std::function<void(const TaskResult&)> on_answer_;
  std::function<void(const SharedBytes&)> on_echo_;
  wire::RequestId next_id_ = 0;
  bool is_on_this_machine_ = false;
};

}  // namespace dragon::bench
