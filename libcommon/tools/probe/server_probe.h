// One probe of one server. It waits for CAPABILITIES, sends the PINGs one at a time, and then the
// challenges. It belongs to its loop's thread.
#pragma once

#include "tools/probe/challenge.h"
#include "tools/probe/survey.h"

namespace dragon::probe {

class ServerProbe final : private net::Session::Listener {
 public:
  // `done` is called once, by the deadline. It must not destroy the probe.
  ServerProbe(net::Loop& loop, const RemoteSettings& server, const ProbeOptions& options,
              std::function<void()> done);

  Finding take_finding();
  // The address that the server's name stood for, once it has answered.
  const net::SocketAddress& peer() const { return session_.peer(); }

 private:
  void on(protocol::Capabilities capabilities) override;
  void on(const protocol::ClientConnection::Echo& echo) override;
  void on(protocol::ClientConnection::Answer answer) override;
  void on(protocol::ErrorMessage refusal) override;
  void on(protocol::ConnectionError connection_error) override;
  void on_deadline();
  void ping();
  void challenge(const protocol::DeviceStatus& device);
  void conclude(protocol::RequestId device, std::string error);
  void finish();

  ProbeOptions options_;
  std::function<void()> done_;
  Finding finding_;
  net::Session session_;
  net::Timer deadline_;
  SharedBytes sent_;
  Clock::time_point sent_at_;
  std::map<protocol::RequestId, Challenge> challenges_;
};

}  // namespace dragon::probe
