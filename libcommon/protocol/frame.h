// DRGN frames, as dragon-protocol(7) lays them out. No I/O: the caller moves the bytes.
#pragma once

#include <array>
#include <optional>
#include <span>
#include <vector>

#include "base/buffer.h"
#include "protocol/codec.h"

namespace dragon::protocol {

constexpr u16 kVersion = 1;

enum class FrameType : u16 {
  hello = 1,
  capabilities = 2,
  hash_request = 3,
  hash_response = 4,
  ping = 5,
  pong = 6,
  error = 7,
  disconnect = 8,
  hash_data = 9,
  discover = 10,
  announce = 11,
  ucx_address = 12,
  ucx_start = 13,
  stream_begin = 16,
  work_block = 17,
  stream_end = 18,
};

// A bare frame's payload is all bulk data, with no descriptor.
constexpr bool is_bare(FrameType type) {
  return type == FrameType::ping || type == FrameType::pong || type == FrameType::disconnect;
}

// After UCX_START, the bulk data of these frames is detached: it goes through UCX, and the rest of
// the frame through the connection.
constexpr bool is_detachable(FrameType type) {
  return type == FrameType::hash_request || type == FrameType::hash_data ||
         type == FrameType::ping || type == FrameType::pong;
}

// These bytes do not start with "DRGN".
class NotDrgn : public Malformed {
  using Malformed::Malformed;
};

class WrongVersion : public Malformed {
  using Malformed::Malformed;
};

// The bytes before and after a frame's bulk data, which is written in place without a copy.
struct Envelope {
  std::vector<u8> front;
  std::array<u8, 4> back{};
};

Envelope seal(FrameType type, std::span<const u8> descriptor, std::span<const u8> bulk = {});

// A whole frame, which keeps its bytes alive until they are written.
using Packet = std::vector<SharedBytes>;

Packet make_packet(FrameType type, std::span<const u8> descriptor = {}, Packet bulk = {});
u64 size_of(const Packet& packet);
// If the frame is detachable, removes its bulk data and returns that.
Packet detach_bulk(Packet& packet);

// Parses frames incrementally. room() is where the next bytes go, so they are never copied. The
// descriptor's checksum is verified before the caller chooses a buffer for the bulk data.
class FrameReader {
 public:
  // After `damaged` the descriptor is valid, the bulk data is not, and reading can go on.
  enum class Event { none, descriptor, frame, damaged };

  explicit FrameReader(size_t descriptor_bytes_max);
  void allow_descriptors_up_to(size_t bytes) { descriptor_bytes_max_ = bytes; }

  // Never empty.
  std::span<u8> room() const { return room_; }
  // `count` bytes were put at the start of room(). Throws Malformed.
  Event received(size_t count);
  // One of these must follow Event::descriptor. `buffer` is bulk_bytes() long. A skipped frame
  // produces no further events.
  void receive_bulk_into(std::span<u8> buffer);
  void skip_bulk();
  // Returns false, and does nothing, unless bulk data or its checksum is being received.
  bool skip_rest_of_bulk();

  // From now on, bulk data is detached where it can be.
  void expect_detached_bulk() { is_bulk_detached_ = true; }
  // Set while detached bulk data must come before any more bytes. It is empty if that is skipped.
  std::optional<std::span<u8>> detached_room() const;
  void received_detached();

  // Valid from Event::descriptor until the next frame begins.
  FrameType type() const { return type_; }
  std::span<const u8> descriptor() const;
  u64 bulk_bytes() const { return bulk_bytes_; }

  bool between_frames() const;
  u8 first_byte() const { return front_[0]; }

 private:
  enum class Step { header, length, descriptor, bulk, detached_bulk, checksum, skipping };

  bool has_detached_bulk() const;
  void expect_header();
  Event check_header();
  void check_length();
  void skip(u64 bytes);

  size_t descriptor_bytes_max_;
  bool is_bulk_detached_ = false;
  Step step_ = Step::header;
  std::span<u8> room_;
  std::vector<u8> front_;
  std::span<u8> bulk_;
  std::array<u8, 4> back_{};
  FrameType type_{};
  u64 bulk_bytes_ = 0;
  u64 bytes_to_skip_ = 0;
  std::vector<u8> skipped_;
};

}  // namespace dragon::protocol
