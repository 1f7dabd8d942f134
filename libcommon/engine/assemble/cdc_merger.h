// Merges content-defined scans of separate spans into the chunks that one sequential pass would
// give (the true chunks). Each scan starts at its span's offset, which is seldom a true boundary.
//
// A scan is correct from its first cut that matches a true boundary. Scans overlap, so that has
// nearly always happened before the previous scan ends. If not, the merger asks for a rescan from
// the last true boundary.
#pragma once

#include <deque>
#include <optional>

#include "kernels/xet/tree.h"
#include "model/result_sink.h"
#include "model/task.h"

namespace dragon {

class CdcMerger {
 public:
  CdcMerger(const DigestSpec& spec, size_t index);

  // Scans must be added in file order. A rescan may be added at any time after it is requested.
  void add_scan(u64 offset, u64 length, Pieces pieces);
  void add_rescan(u64 offset, Pieces pieces);

  // Moves true chunks into `runs`, or for Xet into its tree. Returns a new rescan request, if it
  // needs one to go on.
  std::optional<Rescan> merge(std::vector<ChunkRun>& runs);

  // Empty for a spec that lists chunks.
  Digest finish();

  const std::optional<Rescan>& awaited_rescan() const { return awaited_; }
  // The end of the last true chunk.
  u64 position() const { return position_; }
  size_t bytes_held() const { return chunks_held_ * (digest_bytes_ + sizeof(u32)); }

 private:
  struct Scan {
    std::optional<u64> span_end;  // Unset for a rescan.
    Pieces pieces;
    size_t next;      // The first chunk that may still be of use,
    u64 next_offset;  // and where it starts.
  };

  void skip_chunks_behind(Scan& scan) const;
  bool covers_blank_chunk(const Scan& scan) const;
  void take(const Scan& scan, size_t count, ChunkRun& run);

  size_t index_;
  size_t digest_bytes_;
  u64 chunk_bytes_max_;
  u64 short_rescan_bytes_;
  std::optional<kernels::xet::Tree> tree_;
  std::deque<Scan> scans_;
  size_t chunks_held_ = 0;
  u64 position_ = 0;
  std::optional<Rescan> awaited_;
  bool out_of_step_ = false;  // A rescan has been tried since a span's scan last matched.
};

}  // namespace dragon
