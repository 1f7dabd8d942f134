// The state of a partly hashed message. These are plain values: a copy is independent of its
// original, so a task can be run twice from the same state.
#pragma once

#include <algorithm>
#include <array>
#include <memory>
#include <span>
#include <variant>

#include "kernels/blake3/fragment.h"
#include "kernels/word.h"

namespace dragon::kernels {

namespace crc {

// The finished CRC or Adler-32 of a range, and its length.
struct Fragment {
  bool operator==(const Fragment&) const = default;

  u64 value = 0;
  u64 bytes = 0;
};

}  // namespace crc

// MD5 or a SHA after `bytes` bytes, of which those after the last whole block wait in `pending`.
struct ChainState {
  // Each 64-bit word of SHA-512 takes two, the low half first.
  using Words = std::array<u32, 16>;
  static constexpr size_t kBlockBytesMax = 128;

  std::span<const u8> waiting() const { return std::span(pending).first(bytes % block_bytes); }
  bool operator==(const ChainState& other) const {
    return words == other.words && bytes == other.bytes &&
           std::equal(waiting().begin(), waiting().end(), other.pending.begin());
  }

  Words words{};
  u64 bytes = 0;
  std::array<u8, kBlockBytesMax> pending{};
  u16 word_count = 8;  // Of `words`, those in use.
  u16 block_bytes = 64;
};

// A library's streaming context.
class LibraryStream {
 public:
  virtual ~LibraryStream() = default;
  virtual std::unique_ptr<LibraryStream> clone() const = 0;
  virtual void update(std::span<const u8> bytes) = 0;
  virtual void finish(u8* digest) const = 0;
};

struct LibraryState {
  LibraryState() = default;
  LibraryState(const LibraryState& other)
      : stream(other.stream ? other.stream->clone() : nullptr) {}
  LibraryState(LibraryState&&) noexcept = default;
  LibraryState& operator=(LibraryState other) noexcept {
    stream = std::move(other.stream);
    return *this;
  }
  ~LibraryState() = default;

  // The context is opaque, so this compares pointers.
  bool operator==(const LibraryState& other) const { return stream == other.stream; }

  std::unique_ptr<LibraryStream> stream;  // Made by the hasher that sees the first segment.
};

using Partial = std::variant<blake3::Fragment, crc::Fragment, ChainState, LibraryState>;

}  // namespace dragon::kernels
