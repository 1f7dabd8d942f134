// One connection to the server. Its ConnectionGroup owns it, and only that group's loop thread may
// use it.
#pragma once

#include "net/outbox.h"
#include "protocol/server_connection.h"
#include "tools/serve/request_queue.h"

namespace dragon::serve {

class Connection final : public std::enable_shared_from_this<Connection>,
                         private net::Stream::Receiver {
 public:
  struct Context {
    net::Loop& loop;
    ServerState& state;
    RequestQueue& request_queue;
    // The owner should release the connection, but not destroy it inside this call.
    std::function<void(Connection&)> on_closed;
  };

  Connection(const Context& context, std::unique_ptr<net::Stream> transport,
             const net::SocketAddress& peer);

  void start();
  // To be called several times a second.
  void tick(Clock::time_point now, bool is_under_pressure);

  // Not counted in --max-clients: a probe, before the handshake, or closing.
  bool is_unadmitted() const { return !slot_; }
  void send_capabilities();
  // Closes the connection if the reloaded security settings no longer allow it.
  void check_security();
  // Answers the requests that it has, takes no more, and closes.
  void drain();
  void close();

 private:
  using LeasePtr = std::shared_ptr<Budget::Lease>;

  // Measures how long a transfer has gone without making kProgressBytesMin of progress.
  class StallTimer {
   public:
    Clock::duration stalled_for(Clock::time_point now, bool is_expected_to_progress, u64 bytes);
    void restart() { since_.reset(); }

   private:
    std::optional<Clock::time_point> since_;
    u64 bytes_ = 0;
  };

  std::span<u8> room() override;
  void received(size_t count) override;
  void ended(const net::Ending& ending) override;

  void on(std::monostate /*nothing*/) {}
  void on(const protocol::Hello& hello);
  void on(const protocol::ServerConnection::RequestHeader& header);
  void on(protocol::Request& request);
  void on(const protocol::ErrorMessage& refusal);
  void on(protocol::ServerConnection::Ping& ping);
  void on(protocol::ServerConnection::Goodbye goodbye);
  void on(const protocol::UcxAddress& client);
  void on(protocol::ServerConnection::UcxStart start);

  void on_ucx_failure(const std::string& cause);
  void receive_detached(std::span<u8> room);

  std::optional<protocol::ErrorMessage> validate(protocol::Request& request);
  void admit_if_granted();
  void answer(protocol::RequestId id, const RequestQueue::Outcome& outcome, const LeasePtr& lease);
  void send(protocol::Packet packet, LeasePtr lease = nullptr);
  void update_reading();
  void close_with_error(protocol::ErrorCode code, const std::string& text,
                        Log::Level level = Log::Level::warning);
  void close_with_plain_text_error(protocol::ErrorCode code, const std::string& text);
  void log(const std::string& text, Log::Level level) const;

  const Context& context_;
  net::SocketAddress peer_;
  net::KeyPtr key_;
  std::unique_ptr<net::Stream> stream_;
  net::Stream* active_stream_;  // `stream_`, or its transport for an error sent without TLS.
  std::optional<net::Outbox> outbox_;
  protocol::ServerConnection protocol_;
  enum class UcxState { unasked, asked, started } ucx_state_ = UcxState::unasked;
  std::unique_ptr<net::BulkChannel> channel_;

  ServerState::ClientSlot slot_;
  std::shared_ptr<Client> client_;  // Set by HELLO.
  bool is_gateway_ = false;
  u64 probe_requests_ = 0;
  LeasePtr lease_;  // For the request or the PING that is coming in.
  bool awaits_lease_ = false;
  size_t unanswered_requests_ = 0;
  u64 bytes_hashed_ = 0;

  bool is_reading_ = false;  // From the stream or the channel.
  bool is_reading_stream_ = false;
  bool is_reading_channel_ = false;
  bool is_draining_ = false;
  std::optional<Clock::time_point> closes_at_;
  bool is_closed_ = false;
  Clock::time_point opened_at_ = Clock::now();
  Clock::time_point last_sent_ = opened_at_;
  Clock::time_point admitted_at_;
  StallTimer receive_stall_;
  StallTimer send_stall_;
  StallTimer idle_stall_;
};

}  // namespace dragon::serve
