#include "engine/assemble/cdc_merger.h"

#include <algorithm>

#include "base/check.h"
#include "model/task.h"

namespace dragon {

CdcMerger::CdcMerger(const DigestSpec& spec, size_t index)
    : index_(index),
      digest_bytes_(spec.info().digest_bytes),
      chunk_bytes_max_(spec.piece_bytes(0)),
      short_rescan_bytes_(spec.bytes * kOverlapChunks) {
  if (spec.cut_mode == CutMode::xet_chunks) tree_.emplace();
}

void CdcMerger::add_scan(u64 offset, u64 length, Pieces pieces) {
  chunks_held_ += pieces.lengths.size();
  scans_.push_back({offset + length, std::move(pieces), 0, offset});
}

void CdcMerger::add_rescan(u64 offset, Pieces pieces) {
  CHECK(awaited_ && offset == position_);
  chunks_held_ += pieces.lengths.size();
  scans_.push_front({std::nullopt, std::move(pieces), 0, offset});
  awaited_.reset();
}

std::optional<Rescan> CdcMerger::merge(std::vector<ChunkRun>& runs) {
  ChunkRun run{.spec = index_, .offset = position_};
  std::optional<Rescan> rescan;
  while (!awaited_ && !scans_.empty()) {
    Scan& scan = scans_.front();
    skip_chunks_behind(scan);
    if (scan.next_offset == position_) {
      take(scan, scan.pieces.lengths.size() - scan.next, run);
      if (scan.span_end) out_of_step_ = false;
    } else if (covers_blank_chunk(scan)) {
      take(scan, 1, run);
      out_of_step_ = false;
      continue;
    } else if (scan.span_end && position_ < *scan.span_end) {
      // In periodic data the scans may never agree, so a second rescan runs to the span's end.
      const u64 left = *scan.span_end - position_;
      rescan = {{}, index_, position_, out_of_step_ ? left : std::min(left, short_rescan_bytes_)};
      awaited_ = rescan;
      out_of_step_ = true;
      break;
    }
    chunks_held_ -= scan.pieces.lengths.size();
    scans_.pop_front();
  }
  for (size_t i = 0; tree_ && i < run.lengths.size(); ++i)
    tree_->add_chunk(&run.digests[i * digest_bytes_], run.lengths[i]);
  if (!tree_ && !run.lengths.empty()) runs.push_back(std::move(run));
  return rescan;
}

Digest CdcMerger::finish() {
  if (!tree_) return {};
  Digest digest{.size = digest_bytes_};
  std::ranges::copy(tree_->finish(), digest.storage.begin());
  return digest;
}

void CdcMerger::skip_chunks_behind(Scan& scan) const {
  const std::vector<u32>& lengths = scan.pieces.lengths;
  while (scan.next < lengths.size() && scan.next_offset + lengths[scan.next] <= position_) {
    scan.next_offset += lengths[scan.next++];
  }
}

// A run of zeros is always cut at the maximum chunk size, wherever the scan began. So if the next
// true chunk lies within two such chunks, it has their length and digest. Without this shortcut, a
// disk image's empty space would be rescanned span after span, on one core.
bool CdcMerger::covers_blank_chunk(const Scan& scan) const {
  const auto is_full_blank = [&](size_t i) {
    return i < scan.pieces.lengths.size() && scan.pieces.blank[i] &&
           scan.pieces.lengths[i] == chunk_bytes_max_;
  };
  return is_full_blank(scan.next) && is_full_blank(scan.next + 1);
}

void CdcMerger::take(const Scan& scan, size_t count, ChunkRun& run) {
  CHECK(scan.pieces.digests.size() == scan.pieces.lengths.size() * digest_bytes_);
  const auto lengths = std::span(scan.pieces.lengths).subspan(scan.next, count);
  const auto digests =
      std::span(scan.pieces.digests).subspan(scan.next * digest_bytes_, count * digest_bytes_);
  run.lengths.insert(run.lengths.end(), lengths.begin(), lengths.end());
  run.digests.insert(run.digests.end(), digests.begin(), digests.end());
  for (const u32 length : lengths) position_ += length;
}

}  // namespace dragon
