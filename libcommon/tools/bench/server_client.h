// A blocking connection to a server, for measurements that the engine cannot make. Belongs to one
// thread. If the connection fails, WorkerError is thrown.
#pragma once

#include "engine/workers/remote/remote.h"
#include "tools/bench/figures.h"

namespace dragon::bench {

class ServerClient final : private net::Session::Listener {
 public:
  // Waits for CAPABILITIES.
  explicit ServerClient(const RemoteSettings& server);
  ServerClient(const ServerClient&) = delete;
  ServerClient& operator=(const ServerClient&) = delete;
  ~ServerClient() override;

  const protocol::Capabilities& capabilities() const { return *capabilities_; }
  const TransportInfo& transport() const { return session_.transport(); }
  bool is_on_this_machine() const { return is_on_this_machine_; }

  // The server builds the data by repeating a short pattern, so the network is not the limit.
  Figure measure_device(const protocol::DeviceStatus& device, const Recipe& recipe, Seconds length);
  // Times PING and PONG with payloads from 1 byte to kPartBytes.
  std::vector<SweepPoint> sweep();

 private:
  void on(protocol::Capabilities capabilities) override;
  void on(protocol::ClientConnection::Answer answer) override { on_answer_(answer.result); }
  void on(protocol::ErrorMessage refusal) override;
  void on(const protocol::ClientConnection::Echo& echo) override { on_echo_(echo.payload); }
  void on(protocol::ConnectionError connection_error) override;

  std::string name_;
  std::string subject_;  // For errors: the device last measured, or else the server.
  net::Loop loop_;
  net::Session session_;
  std::optional<protocol::Capabilities> capabilities_;
  std::function<void(const TaskResult&)> on_answer_;
  std::function<void(const SharedBytes&)> on_echo_;
  protocol::RequestId next_id_ = 0;
  bool is_on_this_machine_ = false;
};

}  // namespace dragon::bench
