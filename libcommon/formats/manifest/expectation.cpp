#include "formats/manifest/expectation.h"

#include <algorithm>

namespace dragon {

std::vector<DigestSpec> ExpectedDigest::specs_for(std::string_view name) const {
  DigestSpec spec = spec_named(name).value();
  if (spec.cut_mode != CutMode::s3_parts) return {spec};
  if (digest.s3_parts == 0) return {{spec.algorithm}};
  if (digest.s3_parts == 1) spec.bytes = kOnePart;
  std::vector<DigestSpec> specs(std::max<size_t>(part_sizes.size(), 1), spec);
  for (size_t i = 0; i < part_sizes.size(); ++i) specs[i].bytes = part_sizes[i];
  return specs;
}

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

}  // namespace dragon
