#include "tools/check/comparison.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

#include <algorithm>

#include "base/buffer.h"
#include "base/limits.h"
#include "model/input_error.h"

namespace dragon::check {

u64 ChunkStore::add(const Chunk& chunk) {
  const std::lock_guard lock(mutex_);
  if (newest_.size() == kBatch) {
    spill_.append({reinterpret_cast<const u8*>(newest_.data()), kBatch * sizeof(Chunk)});
    newest_.clear();
  }
  newest_.push_back(chunk);
  return size_++;
}

std::vector<Chunk> ChunkStore::read(u64 first, u64 count_max) const {
  const std::lock_guard lock(mutex_);
  const u64 spilled = spill_.size() / sizeof(Chunk);
  std::vector<Chunk> chunks(
      std::min<u64>({count_max, kBatch, (first < spilled ? spilled : size_) - first}));
  if (first < spilled) {
    spill_.read(first * sizeof(Chunk),
                {reinterpret_cast<u8*>(chunks.data()), chunks.size() * sizeof(Chunk)});
  } else {
    std::copy_n(&newest_[first - spilled], chunks.size(), chunks.begin());
  }
  return chunks;
}

bool is_legacy(std::string_view name) { return name == "xxh32" || name == "xxh64"; }

std::optional<size_t> digest_bytes_of(std::string_view name) {
  if (is_legacy(name)) return name == "xxh32" ? sizeof(u32) : sizeof(u64);
  const std::optional<DigestSpec> spec = spec_named(name);
  return spec ? std::optional(spec->info().digest_bytes) : std::nullopt;
}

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
      const auto name = std::ranges::find(wanted.names, name_of(recipe_.specs[m]));
      if (name != wanted.names.end() && digests.by_spec[m] == wanted.digest) matches_[i] = *name;
    }
  }
}

void Comparison::try_legacy(const Descriptor& file) {
  XXH32_state_t narrow;
  XXH64_state_t wide;
  XXH32_reset(&narrow, 0);
  XXH64_reset(&wide, 0);
  const Buffer buffer(256 * kKiB);
  const Cancellation never;
  ReadResult got;
  while ((got = read_some(file.get(), buffer.bytes(), never)).bytes != 0) {
    XXH32_update(&narrow, buffer.bytes().data(), got.bytes);
    XXH64_update(&wide, buffer.bytes().data(), got.bytes);
  }
  if (got.error != 0) throw InputError::from_errno(got.error);

  for (size_t i = 0; i < matches_.size(); ++i) {
    const ExpectedDigest& wanted = expected_.digests[i];
    const auto name = std::ranges::find_if(wanted.names, is_legacy);
    if (name == wanted.names.end() || !matches_[i].empty()) continue;
    u64 value = 0;
    for (const u8 byte : wanted.digest.bytes()) value = value << 8 | byte;
    if (value == (*name == "xxh32" ? XXH32_digest(&narrow) : XXH64_digest(&wide)))
      matches_[i] = *name;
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
