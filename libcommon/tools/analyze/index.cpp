#include "tools/analyze/index.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

#include <algorithm>
#include <atomic>
#include <bit>
#include <numeric>
#include <utility>

namespace dragon::analyze {
namespace {

constexpr u64 kShardsMax = 256;
// With this many slots each, shards fill evenly enough that the total limit is reached first.
constexpr u64 kShardSlotsMin = 2048;
constexpr size_t kFirstSlots = 64;
// A slot is fetched into the processor's cache this many chunks before it is needed.
constexpr size_t kPrefetchDistance = 16;
// Fewer chunks than this do not repay sorting them by shard and waking threads.
constexpr size_t kChunksByShardMin = 2048;
// One thread sorts this many at a time.
constexpr size_t kPartChunks = 8192;

constexpr u64 total_entries_max(u64 slots) { return slots * 4 / 5; }
constexpr u64 shard_entries_max(u64 slots) { return slots * 19 / 20; }

}  // namespace

Key Key::of(std::span<const u8> digest) {
  const XXH128_hash_t hash = XXH3_128bits(digest.data(), digest.size());
  return {hash.high64, static_cast<u32>(hash.low64)};
}

// With a constant length, the compiler keeps only XXH3's path for that length.
[[gnu::flatten]] void Key::of_each(std::span<const u8> digests, size_t digest_bytes,
                                   std::vector<Key>& keys) {
  constexpr size_t kUsualBytes = 16;
  keys.resize(digests.size() / digest_bytes);
  for (size_t i = 0; i < keys.size(); ++i) {
    const u8* const digest = &digests[i * digest_bytes];
    keys[i] = digest_bytes == kUsualBytes ? of({digest, kUsualBytes}) : of({digest, digest_bytes});
  }
}

// Uses the low 32 bits of `high`: the sampling threshold skews the top ones.
size_t Index::Shard::home_of(const Key& key) const {
  return static_cast<u32>(key.high) * u64{slots.size()} >> 32;
}

Index::Entry& Index::Shard::slot_for(const Key& key) {
  size_t at = home_of(key);
  while (slots[at].bytes != 0 && slots[at].key() != key) at = at + 1 == slots.size() ? 0 : at + 1;
  return slots[at];
}

void Index::Shard::prefetch(const Key& key) const {
  const size_t home = home_of(key);
  __builtin_prefetch(&slots[home]);
  __builtin_prefetch(&slots[std::min(home + 2, slots.size() - 1)]);
}

Index::Index(u64 memory_bytes, unsigned threads) : parallel_for_(threads, "index") {
  const u64 slots = std::max<u64>(memory_bytes / sizeof(Entry), kFirstSlots);
  shards_.resize(std::bit_floor(std::clamp<u64>(slots / kShardSlotsMin, 1, kShardsMax)));
  shard_slots_max_ = std::min<u64>(slots / shards_.size(), ~u32{0});
  for (Shard& shard : shards_) {
    while (shard_slots_max_ >> (shard.growths_left + 1) >= kFirstSlots) ++shard.growths_left;
    rebuild(shard);
  }
}

// The threshold falls in fixed steps of 3/4, and only while the keys under it do not fit. So its
// final value does not depend on the order of the keys.
u32 Index::add(const Key& key, u32 bytes) {
  Shard& shard = shards_[shard_of(key)];
  size_ -= shard.size;
  const u32 duplicate_bytes = add_to(shard, key, bytes);
  size_ += shard.size;
  while (size_ > total_entries_max(shards_.size() * shard_slots_max_) ||
         shard.size > shard_entries_max(shard_slots_max_)) {
    threshold_ = threshold_ / 4 * 3;
    rebuild_all();
  }
  return duplicate_bytes;
}

double Index::add_all(std::span<const Chunk> chunks) {
  if (const std::optional<u64> exact = add_by_shard(chunks)) return static_cast<double>(*exact);
  double duplicate_bytes = 0;
  for (size_t i = 0; i < chunks.size(); ++i) {
    if (i + kPrefetchDistance < chunks.size()) {
      const Key later = chunks[i + kPrefetchDistance].key();
      shards_[shard_of(later)].prefetch(later);
    }
    const Key key = chunks[i].key();
    if (key.high > threshold_) continue;
    const u32 spare = add(key, chunks[i].bytes);
    duplicate_bytes += key == kZeroChunk ? spare : spare / share_under(threshold_);
  }
  return duplicate_bytes;
}

// Adds nothing and returns nullopt, unless the index is sure to stay exact. Once it is a sample,
// ever fewer chunks reach it, so one thread is enough.
std::optional<u64> Index::add_by_shard(std::span<const Chunk> chunks) {
  if (chunks.size() < kChunksByShardMin || threshold_ != kUnlimited ||
      size_ + chunks.size() > total_entries_max(shards_.size() * shard_slots_max_))
    return {};
  parts_.resize(divide_up(chunks.size(), kPartChunks));
  const auto sort_part = [&](size_t i) {
    const std::span<const Chunk> rest = chunks.subspan(i * kPartChunks);
    sort_by_shard(rest.first(std::min(rest.size(), kPartChunks)), parts_[i]);
  };
  parts_.size() == 1 ? sort_part(0) : parallel_for_.run(parts_.size(), sort_part);
  for (size_t i = 0; i < shards_.size(); ++i) {
    size_t size = shards_[i].size;
    for (const SortedChunks& part : parts_) size += part.of_shard(i).size();
    if (size > shard_entries_max(shard_slots_max_)) return {};
  }

  std::atomic<u64> duplicate_bytes = 0;
  parallel_for_.run(shards_.size(), [&](size_t index) {
    Shard& shard = shards_[index];
    std::vector<Chunk> own;
    own.reserve(2 * chunks.size() / shards_.size());
    for (const SortedChunks& part : parts_)
      own.insert(own.end(), part.of_shard(index).begin(), part.of_shard(index).end());
    u64 sum = 0;
    for (size_t i = 0; i < own.size() + kPrefetchDistance; ++i) {
      if (i < own.size()) shard.prefetch(own[i].key());
      if (i < kPrefetchDistance) continue;
      sum += add_to(shard, own[i - kPrefetchDistance].key(), own[i - kPrefetchDistance].bytes);
    }
    duplicate_bytes += sum;
  });
  size_ = 0;
  for (const Shard& shard : shards_) size_ += shard.size;
  return duplicate_bytes;
}

void Index::sort_by_shard(std::span<const Chunk> chunks, SortedChunks& sorted) const {
  sorted.starts.assign(shards_.size() + 1, 0);
  for (const Chunk& chunk : chunks) ++sorted.starts[shard_of(chunk.key())];
  std::partial_sum(sorted.starts.begin(), sorted.starts.end(), sorted.starts.begin());
  sorted.chunks.resize(chunks.size());
  for (size_t i = chunks.size(); i-- != 0;)
    sorted.chunks[--sorted.starts[shard_of(chunks[i].key())]] = chunks[i];
}

u32 Index::add_to(Shard& shard, const Key& key, u32 bytes) const {
  Entry& entry = shard.slot_for(key);
  const u32 bytes_there = entry.bytes;
  if (bytes_there == 0) {
    entry = {key.high, key.low, bytes};
  } else if (bytes > bytes_there) {
    if (transaction_ != 0) shard.undo_log.push_back(entry);
    entry.bytes = bytes;
  }
  if (entry.transaction != transaction_) {
    entry.transaction = transaction_ & 0x7fff'ffff;
    entry.copies_before = entry.copies;
  }
  if (entry.copies != kCopiesMax) ++entry.copies;
  if (bytes_there != 0) return std::min(bytes, bytes_there);
  if (++shard.size > shard.slots.size() / 2 && shard.growths_left != 0) {
    --shard.growths_left;
    rebuild(shard);
  }
  return 0;
}

void Index::mark_known(const Key& key) {
  if (Entry& entry = shards_[shard_of(key)].slot_for(key); entry.bytes != 0) entry.is_known = 1;
}

void Index::commit_transaction() {
  transaction_ = 0;
  for (Shard& shard : shards_) shard.undo_log.clear();
}

void Index::roll_back_transaction() {
  for (Shard& shard : shards_) {
    for (const Entry& before : std::exchange(shard.undo_log, {})) {
      Entry& entry = shard.slot_for(before.key());
      entry.bytes = std::min(entry.bytes, before.bytes);
    }
    for (Entry& entry : shard.slots) {
      if (entry.transaction == transaction_) entry.copies = entry.copies_before;
    }
  }
  rebuild_all();
  transaction_ = 0;
}

void Index::rebuild(Shard& shard) const {
  const std::vector<Entry> old =
      std::exchange(shard.slots, std::vector<Entry>(shard_slots_max_ >> shard.growths_left));
  shard.size = 0;
  for (const Entry& entry : old) {
    if (entry.copies == 0 || entry.high > threshold_) continue;
    shard.slot_for(entry.key()) = entry;
    ++shard.size;
  }
}

void Index::rebuild_all() {
  size_ = 0;
  for (Shard& shard : shards_) {
    rebuild(shard);
    size_ += shard.size;
  }
}

}  // namespace dragon::analyze
