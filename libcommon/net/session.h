// One connection to a server, from the client's side: connects, starts TLS and UCX, sends HELLO and
// keepalives. It belongs to its loop's thread, and must not be destroyed inside one of its own
// callbacks.
#pragma once

#include "model/transport_info.h"
#include "net/ssh.h"
#include "net/tls.h"
#include "net/ucx_dialer.h"
#include "protocol/client_connection.h"

namespace dragon::net {

constexpr std::chrono::seconds kConnectTimeoutDefault{5};

// How to reach a server.
struct Route {
  Address address;
  KeyPtr key{};
  // From the start of the connection attempt until CAPABILITIES arrives.
  Clock::duration timeout = kConnectTimeoutDefault;
  // For a server that ssh starts: the directories that it is to export.
  std::vector<std::string> exports{};
  Transport transport = Transport::tcp;
};

class Session final : private Stream::Receiver {
 public:
  class Listener {
   public:
    virtual ~Listener() = default;

    // First when the session opens, and again whenever a device comes or goes.
    virtual void on(protocol::Capabilities capabilities) = 0;
    virtual void on(protocol::ClientConnection::Answer answer) = 0;
    virtual void on(protocol::ErrorMessage refusal) = 0;
    virtual void on(const protocol::ClientConnection::Echo& /*echo*/) {}
    // The session has failed. No callback follows this one.
    virtual void on(protocol::ConnectionError connection_error) = 0;
  };

  Session(Loop& loop, Route route, const protocol::Hello& hello, Listener& listener);
  Session(const Session&) = delete;
  Session& operator=(const Session&) = delete;
  ~Session() override;

  // These are for a session that is open. `written` is called after each frame.
  void request(protocol::RequestId id, TaskPtr task, std::vector<protocol::Packet> frames,
               const std::function<void(u64 bytes)>& written = {});
  void ping(SharedBytes payload);
  // The listener is not called after this.
  void close();

  // The time from HELLO to CAPABILITIES, halved if it includes a TLS handshake.
  Seconds round_trip() const { return round_trip_; }
  const SocketAddress& peer() const { return server_; }
  const TransportInfo& transport() const { return transport_; }
  u64 bytes_unsent() const { return outbox_ ? outbox_->bytes() : 0; }
  u64 bytes_out() const { return stream_ ? stream_->bytes_out() : 0; }

 private:
  void start_ssh();
  void connected(Dialer::Outcome outcome);
  void on(protocol::Capabilities capabilities);
  void on(const protocol::UcxAddress& answer);
  void on(std::monostate /*nothing*/) {}
  void on(protocol::ClientConnection::Answer answer) { listener_.on(std::move(answer)); }
  void on(protocol::ErrorMessage refusal) { listener_.on(std::move(refusal)); }
  void on(const protocol::ClientConnection::Echo& echo) { listener_.on(echo); }
  void choose_transport(bool is_ucx_offered);
  void open(const std::string& ucx_failure);
  void receive_detached(std::span<u8> room);
  void tick();
  void send_output();
  void fail(protocol::ConnectionError connection_error);
  protocol::ConnectionError explain(const Ending& ending);

  std::span<u8> room() override { return connection_.room(); }
  void received(size_t count) override;
  void ended(const Ending& ending) override { fail(explain(ending)); }

  Loop& loop_;
  Route route_;
  Listener& listener_;
  protocol::ClientConnection connection_;
  SocketAddress server_;
  Clock::time_point connected_at_;
  // The newest that have come while the transport is being chosen.
  std::optional<protocol::Capabilities> first_capabilities_;
  TransportInfo transport_;  // It has no name until the session is open.
  Seconds round_trip_{};
  u64 request_bytes_out_ = 0;
  bool is_closed_ = false;
  Timer deadline_;
  Timer ticker_;
  std::unique_ptr<Dialer> dialer_;
  std::optional<Ssh> ssh_;
  Timer ssh_start_;
  std::unique_ptr<Stream> stream_;
  std::optional<Outbox> outbox_;
  std::unique_ptr<UcxDialer> ucx_;
};

}  // namespace dragon::net
