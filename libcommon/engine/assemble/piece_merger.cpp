#include "engine/assemble/piece_merger.h"

#include <algorithm>

#include "base/check.h"

namespace dragon {

void PieceMerger::add(Pieces pieces, u64 end, std::vector<ChunkRun>& runs) {
  const kernels::AlgorithmInfo& algorithm = spec_.info();
  std::vector<u8>& digests = pieces.digests;
  if (pieces.head) {
    CHECK(open_);
    extend_open(std::move(*pieces.head));
    digests.insert(digests.begin(), algorithm.digest_bytes, 0);
    algorithm.finish(*open_, digests.data());
    open_.reset();
  }
  if (pieces.tail && !spec_.is_serial()) extend_open(std::move(*pieces.tail));
  if (digests.empty()) return;

  const size_t count = digests.size() / algorithm.digest_bytes;
  if (spec_.lists_chunks()) {
    ChunkRun run{index_, piece_count_ * piece_bytes_,
                 std::vector<u32>(count, static_cast<u32>(piece_bytes_)), std::move(digests)};
    const u64 last_offset = run.offset + (count - 1) * piece_bytes_;
    run.lengths.back() = static_cast<u32>(std::min(piece_bytes_, end - last_offset));
    runs.push_back(std::move(run));
  } else {
    if (piece_count_ == 0) {
      first_.size = algorithm.digest_bytes;
      std::copy_n(digests.begin(), first_.size, first_.storage.begin());
    }
    if (spec_.has_parts()) absorb_parts(digests);
  }
  piece_count_ += count;
}

void PieceMerger::skip_to(u64 offset) {
  CHECK(!open_);
  piece_count_ = divide_up(offset, piece_bytes_);
}

Digest PieceMerger::finish(u64 file_bytes) {
  const u64 pieces = spec_.cut_mode == CutMode::whole ? 1 : divide_up(file_bytes, piece_bytes_);
  CHECK(!open_ && piece_count_ == pieces);
  // S3 takes a file smaller than a part in one request, and reports its plain digest. That of an
  // empty file is also the digest of no parts.
  const bool single_upload =
      spec_.cut_mode == CutMode::s3_parts && file_bytes < piece_bytes_ && piece_bytes_ != kOnePart;
  if (!spec_.has_parts() || (single_upload && piece_count_ != 0)) return first_;

  if (piece_bytes_ == kOnePart && piece_count_ == 0) add_empty_part();
  absorb_parts({});
  Digest digest{.size = spec_.info().digest_bytes};
  spec_.info().finish(*parts_, digest.storage.data());
  if (spec_.cut_mode == CutMode::s3_parts) digest.s3_parts = piece_count_;
  return digest;
}

void PieceMerger::add_empty_part() {
  std::vector<u8> digest(spec_.info().digest_bytes);
  const kernels::Segment nothing{.digest = digest.data()};
  spec_.info().make_hasher(kernels::SimdLevel::portable)->hash({&nothing, 1});
  absorb_parts(digest);
  ++piece_count_;
}

void PieceMerger::extend_open(Partial partial) {
  if (open_) {
    spec_.info().merge(*open_, partial);
  } else {
    open_ = std::move(partial);
  }
}

void PieceMerger::absorb_parts(std::span<const u8> digests) {
  const kernels::AlgorithmInfo& algorithm = spec_.info();
  if (!parts_) parts_ = algorithm.begin(0);
  const kernels::Segment segment{
      .bytes = digests, .partial = &*parts_, .offset = piece_count_ * algorithm.digest_bytes};
  algorithm.make_hasher(kernels::SimdLevel::portable)->hash({&segment, 1});
}

}  // namespace dragon
