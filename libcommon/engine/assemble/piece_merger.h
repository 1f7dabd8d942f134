// Merges one digest spec's results, span by span in file order, when the boundaries are known in
// advance: the whole file, fixed chunks, or the parts of a composite digest.
#pragma once

#include <optional>

#include "model/result_sink.h"
#include "model/task.h"

namespace dragon {

class PieceMerger {
 public:
  PieceMerger(const DigestSpec& spec, size_t index, u64 listed_bytes)
      : spec_(spec), index_(index), piece_bytes_(spec.piece_bytes(listed_bytes)) {}

  // The next span, which ends at `end`. If the spec lists chunks, they go to `runs`.
  void add(Pieces pieces, u64 end, std::vector<ChunkRun>& runs);

  // The chunks up to `offset` were not asked for.
  void skip_to(u64 offset);

  // False if the final size needs a different part size than the listed one did, as a pipe's may.
  bool suits(u64 file_bytes) const { return spec_.piece_bytes(file_bytes) == piece_bytes_; }
  Digest finish(u64 file_bytes);

 private:
  void add_empty_part();
  void extend_open(Partial partial);
  void absorb_parts(std::span<const u8> digests);

  DigestSpec spec_;
  size_t index_;
  u64 piece_bytes_;
  u64 piece_count_ = 0;
  std::optional<Partial> open_;   // A mergeable piece that has begun and not ended.
  std::optional<Partial> parts_;  // The parts' digests, hashed as one message.
  Digest first_;
};

}  // namespace dragon
