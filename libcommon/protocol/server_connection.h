// A server's end of one connection, as a state machine: bytes go in, events come out. It takes no
// memory for a request until the caller has admitted it. No I/O. A peer that breaks the protocol
// causes Malformed.
#pragma once

#include <variant>

#include "protocol/request.h"

namespace dragon::protocol {

class ServerConnection {
 public:
  // A request, or a long PING, has begun. Reading can go on after admit() or pass_over().
  struct Announcement {
    Request* request;  // Null for a PING. It may be changed, and stays until its last part is in.
    u64 buffers;       // From the pool, at most.
  };
  struct Ping {
    SharedBytes payload;
  };
  struct Goodbye {};
  // An ErrorMessage is to be sent back. It concerns one request, whose remaining parts are skipped.
  using Event =
      std::variant<std::monostate, Hello, Announcement, Request, ErrorMessage, Ping, Goodbye>;

  // The pool's buffers are limits::kPartBytes long.
  explicit ServerConnection(BufferPool& pool);

  // As for FrameReader.
  std::span<u8> room() const { return frames_.room(); }
  Event received(size_t count);

  // After HELLO: requests may follow.
  void welcome();
  void admit();
  void pass_over();
  // Whether one has been announced, and is not yet whole.
  bool has_request() const { return request_.has_value(); }
  // Frees what has come of it, and skips the rest. The client is to send it again.
  ErrorMessage put_off_request();
  // When no more is to be read: frees what has come of a request.
  void forget_request();

  // Of the frame that is being read, to tell what a peer speaks if it is not DRGN.
  u8 first_byte() const { return frames_.first_byte(); }

  // Whether the peer has begun something that it has not finished, and the bytes that have come of
  // such things. Pings in the middle of a request are no progress.
  bool is_in_mid_message() const { return request_ || !frames_.between_frames(); }
  u64 progress() const { return progress_; }

 private:
  Event read_descriptor();
  Event begin_request();
  Event begin_ping();
  void receive_part();
  Event end_part(bool is_intact);
  ErrorMessage abort_request(ErrorCode code, std::string text);
  size_t next_part_bytes() const;

  BufferPool& pool_;
  FrameReader frames_;
  bool has_received_hello_ = false;
  bool accepts_requests_ = false;
  u64 progress_ = 0;

  std::optional<Request> request_;
  std::optional<RequestId> skipped_;
  std::vector<SharedBytes> parts_;
  Packing packing_ = Packing::none;
  SharedBytes bulk_;
};

}  // namespace dragon::protocol
