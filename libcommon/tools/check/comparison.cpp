#include "tools/check/comparison.h"

#include <algorithm>

#include "model/input_error.h"

namespace dragon::check {

void Comparison::chunks(const File& /*file*/, const ChunkRun& run) {
  if (!expected_.chunks) return;
  const size_t size = expected_.chunks->spec.info().digest_bytes;
  u64 offset = run.offset;
  for (size_t i = 0; i < run.lengths.size(); offset += run.lengths[i++]) {
    for (const Chunk* chunk = nullptr;
         (chunk = next_expected()) != nullptr && chunk->offset <= offset; ++chunks_used_) {
      const bool is_same =
          chunk->offset == offset && chunk->length == run.lengths[i] &&
          std::equal(&run.digests[i * size], &run.digests[i * size] + size, chunk->digest.begin());
      expected_end_ = chunk->offset + chunk->length;
      if (!is_same) differences_.add(chunk->offset, expected_end_);
    }
  }
}

void Comparison::file_done(const File& /*file*/, const FileDigests& digests) {
  if (expected_.chunks) {
    for (const Chunk* chunk = nullptr; (chunk = next_expected()) != nullptr; ++chunks_used_)
      differences_.add(chunk->offset, expected_end_ = chunk->offset + chunk->length);
    if (digests.size > expected_end_) differences_.add(expected_end_, digests.size);
  }
  for (size_t i = 0; i < matches_.size(); ++i) {
    const ExpectedDigest& wanted = expected_.digests[i];
    for (size_t m = 0; m < recipe_.specs.size() && matches_[i].empty(); ++m) {
      const DigestSpec& spec = recipe_.specs[m];
      const auto name = std::ranges::find_if(wanted.names, [&](std::string_view candidate) {
        return candidate == name_of(spec) ||
               (candidate.starts_with("s3") && wanted.specs_for(candidate).front() == spec);
      });
      if (name == wanted.names.end()) continue;
      if (digests.by_spec[m] == wanted.digest) {
        matches_[i] = *name;
        matching_specs_.push_back(spec);
      } else {
        is_reversed_ |= name->starts_with("xxh") && digests.by_spec[m] == wanted.digest.reversed();
      }
    }
  }
}

bool Comparison::is_equal() const {
  return !failure_ && differences_.empty() &&
         std::ranges::none_of(matches_, &std::string_view::empty);
}

const Chunk* Comparison::next_expected() {
  const ExpectedChunks& all = *expected_.chunks;
  if (chunks_used_ == all.count) return nullptr;
  if (chunks_used_ == batch_start_ + batch_.size()) {
    batch_start_ = chunks_used_;
    batch_ = store_.read(all.first + chunks_used_, all.count - chunks_used_);
  }
  return &batch_[chunks_used_ - batch_start_];
}

}  // namespace dragon::check
