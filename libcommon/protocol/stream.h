// The WorkBlock stream as frames: see dragon-stream(5). No I/O; each object belongs to one thread.
#pragma once

#include <variant>

#include "base/limits.h"
#include "model/work_block.h"
#include "protocol/frame.h"

namespace dragon::protocol {

// To be written as front, bulk, back. `bulk` is valid until the encoder's next call.
struct Frame {
  Envelope envelope;
  std::span<const u8> bulk;
};

class StreamEncoder {
 public:
  explicit StreamEncoder(bool compress);

  static Frame begin(const StreamHeader& header);
  Frame block(const WorkBlock& block);
  Frame end() const;

 private:
  Buffer scratch_;  // Empty unless compressing.
  u64 block_count_ = 0;
};

// Accepts only a well-formed stream: a header, blocks in sequence whose extents are contiguous, and
// the end. Anything else throws Malformed.
class StreamDecoder {
 public:
  struct End {};
  using Item = std::variant<std::monostate, StreamHeader, WorkBlock, End>;

  // As for FrameReader.
  std::span<u8> room() const { return frames_.room(); }
  Item received(size_t count);

  // The memory of the blocks still referenced. Any thread may call it once the header has arrived.
  size_t bytes_in_use() const { return pool_->bytes_in_use(); }

 private:
  void prepare_for_bulk();
  WorkBlock decode_block();
  void check_sequence(const Entry& entry);

  std::optional<BufferPool> pool_;
  size_t bulk_bytes_max_ = 0;
  FrameReader frames_{limits::kDescriptorBytesMax};
  std::shared_ptr<Buffer> bulk_;
  std::optional<StreamHeader> header_;
  u64 block_count_ = 0;
  std::optional<Extent> unfinished_;  // The latest extent, unless it was its file's last.
};

}  // namespace dragon::protocol
