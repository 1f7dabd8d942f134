// A server's end of one connection, as a state machine: bytes go in, events come out. It takes no
// memory for a request until the caller has admitted it. No I/O. A peer that breaks the protocol
// causes Malformed.
#pragma once

#include <variant>

#include "protocol/request.h"

namespace dragon::protocol {

class ServerConnection {
 public:
  // A request, or a long PING, has begun. Reading can go on after admit() or skip_request().
  struct RequestHeader {
    Request* request;  // Null for a PING. Mutable, and valid until its last part arrives.
    u64 buffers;       // The most buffers that it will take from the pool.
  };
  struct Ping {
    SharedBytes payload;
  };
  struct Goodbye {};
  // From here on, bulk data is detached.
  struct UcxStart {};
  // An ErrorMessage is to be sent back. It concerns one request, whose remaining parts are skipped.
  using Event = std::variant<std::monostate, Hello, RequestHeader, Request, ErrorMessage, Ping,
                             Goodbye, UcxAddress, UcxStart>;

  // The pool's buffers are limits::kPartBytes long.
  explicit ServerConnection(BufferPool& pool);

  // As for FrameReader.
  std::span<u8> room() const { return frames_.room(); }
  Event received(size_t count);
  std::optional<std::span<u8>> detached_room() const { return frames_.detached_room(); }
  void received_detached();
  // It keeps that room allocated, even if the request is given up meanwhile.
  std::shared_ptr<const void> owner_of_room() const { return bulk_.owner; }

  // After HELLO: requests may follow.
  void welcome();
  void admit();
  void skip_request();
  // Whether a request has been announced but not yet fully received.
  bool has_request() const { return request_.has_value(); }
  // Frees the request's received parts and skips the rest. The client must send it again.
  ErrorMessage defer_request();
  // Call when reading has stopped for good. Frees a partly received request.
  void forget_request();

  // The first byte of the current frame, to identify a protocol other than DRGN.
  u8 first_byte() const { return frames_.first_byte(); }

  // Whether a frame or a request is partly received, and a running count of the bytes received.
  // PINGs in the middle of a request do not count as progress.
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
