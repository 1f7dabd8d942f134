// A client's end of one connection, as a state machine: bytes and the time go in, events and
// packets come out. No I/O. Whatever ends the connection is thrown as a ConnectionError.
#pragma once

#include <unordered_map>
#include <utility>
#include <variant>

#include "protocol/connection_error.h"
#include "protocol/request.h"

namespace dragon::protocol {

class ClientConnection {
 public:
  // The result's processor time is the server's.
  struct Answer {
    RequestId request;
    TaskResult result;
  };
  struct Echo {
    SharedBytes payload;
  };
  // An ErrorMessage here concerns one request. It is the server's, or made here if a response was
  // damaged.
  using Event = std::variant<std::monostate, Capabilities, Answer, ErrorMessage, Echo, UcxAddress>;

  ClientConnection(const Hello& hello, Clock::time_point now);

  // As for FrameReader.
  std::span<u8> room() const { return frames_.room(); }
  Event received(size_t count);
  void expect_detached_bulk() { frames_.expect_detached_bulk(); }
  std::optional<std::span<u8>> detached_room() const { return frames_.detached_room(); }
  void received_detached() { frames_.received_detached(); }

  // Before the request's first frame is sent.
  void expect(RequestId id, TaskPtr task) { expected_.emplace(id, std::move(task)); }
  // The payload comes back as an Echo. It must not be empty: an empty PING is a keepalive.
  void ping(SharedBytes payload);

  // To be called several times a second, once it is open, with the bytes that have come in and the
  // bytes of requests that have gone out.
  void tick(Clock::time_point now, u64 bytes_in, u64 request_bytes_out);

  // HELLO, PING and PONG frames, which should be sent ahead of queued requests.
  std::vector<Packet> take_output() { return std::exchange(output_, {}); }

  bool is_open() const { return is_open_; }

 private:
  void prepare_for_bulk();
  Event read_frame(bool is_intact);
  Event read_response(bool is_intact);
  Event read_error();
  void forget(RequestId id);

  FrameReader frames_;
  std::vector<u8> bulk_;
  std::vector<Packet> output_;
  bool is_open_ = false;
  std::unordered_map<RequestId, TaskPtr> expected_;
  size_t echoes_pending_ = 0;

  Clock::time_point last_tick_;
  Clock::time_point last_ping_;
  u64 bytes_in_ = 0;
  u64 request_bytes_out_ = 0;
  Clock::duration silence_{};
  Clock::duration without_answer_{};
  unsigned pongs_since_tick_ = 0;
};

// What a connection-wide ERROR means to a client.
ConnectionError connection_error_from(const ErrorMessage& error);

}  // namespace dragon::protocol
