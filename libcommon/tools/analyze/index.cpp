#include "tools/analyze/index.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

#include <algorithm>
#include <bit>
#include <utility>

namespace dragon::analyze {
namespace {

constexpr u64 kShardsMax = 256;
// With this many slots each, shards fill evenly enough that the total limit is reached first.
constexpr u64 kShardSlotsMin = 2048;
constexpr size_t kFirstSlots = 64;

constexpr u64 total_entries_max(u64 slots) { return slots * 4 / 5; }
constexpr u64 shard_entries_max(u64 slots) { return slots * 19 / 20; }

}  // namespace

Key Key::of(std::span<const u8> digest) {
  const XXH128_hash_t hash = XXH3_128bits(digest.data(), digest.size());
  return {hash.high64, static_cast<u32>(hash.low64)};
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

Index::Index(u64 memory_bytes) {
  const u64 slots = std::max<u64>(memory_bytes / sizeof(Entry), kFirstSlots);
  shards_.resize(std::bit_floor(std::clamp<u64>(slots / kShardSlotsMin, 1, kShardsMax)));
  shard_slots_max_ = std::min<u64>(slots / shards_.size(), ~u32{0});
  for (Shard& shard : shards_) {
    while (shard_slots_max_ >> (shard.growths_left + 1) >= kFirstSlots) ++shard.growths_left;
    rebuild(shard);
  }
}

void Index::prefetch(const Key& key) const {
  const Shard& shard = shards_[shard_of(key)];
  const size_t home = shard.home_of(key);
  __builtin_prefetch(&shard.slots[home]);
  __builtin_prefetch(&shard.slots[std::min(home + 2, shard.slots.size() - 1)]);
}

u32 Index::add(const Key& key, u32 bytes) {
  Shard& shard = shards_[shard_of(key)];
  Entry& entry = shard.slot_for(key);
  const u32 bytes_there = entry.bytes;
  if (bytes_there == 0) {
    entry = {key.high, key.low, bytes};
  } else if (bytes > bytes_there) {
    if (transaction_ != 0) undo_log_.push_back(entry);
    entry.bytes = bytes;
  }
  if (entry.transaction != transaction_) {
    entry.transaction = transaction_ & 0x7fff'ffff;
    entry.copies_before = entry.copies;
  }
  if (entry.copies != kCopiesMax) ++entry.copies;
  if (bytes_there != 0) return std::min(bytes, bytes_there);
  ++shard.size;
  ++size_;
  make_room(shard);
  return 0;
}

void Index::mark_known(const Key& key) {
  if (Entry& entry = shards_[shard_of(key)].slot_for(key); entry.bytes != 0) entry.is_known = 1;
}

void Index::roll_back_transaction() {
  for (; !undo_log_.empty(); undo_log_.pop_back()) {
    const Entry& before = undo_log_.back();
    Entry& entry = shards_[shard_of(before.key())].slot_for(before.key());
    entry.bytes = std::min(entry.bytes, before.bytes);
  }
  for (Shard& shard : shards_) {
    for (Entry& entry : shard.slots) {
      if (entry.transaction == transaction_) entry.copies = entry.copies_before;
    }
    rebuild(shard);
  }
  transaction_ = 0;
}

void Index::rebuild(Shard& shard) {
  const std::vector<Entry> old =
      std::exchange(shard.slots, std::vector<Entry>(shard_slots_max_ >> shard.growths_left));
  size_ -= std::exchange(shard.size, 0);
  for (const Entry& entry : old) {
    if (entry.copies == 0 || entry.high > threshold_) continue;
    shard.slot_for(entry.key()) = entry;
    ++shard.size;
  }
  size_ += shard.size;
}

// The threshold falls in fixed steps of 3/4, and only while the keys under it do not fit. So its
// final value does not depend on the order of the keys.
void Index::make_room(Shard& shard) {
  if (shard.growths_left != 0 && shard.size > shard.slots.size() / 2) {
    --shard.growths_left;
    rebuild(shard);
  }
  while (size_ > total_entries_max(shards_.size() * shard_slots_max_) ||
         shard.size > shard_entries_max(shard_slots_max_)) {
    threshold_ = threshold_ / 4 * 3;
    for (Shard& each : shards_) rebuild(each);
  }
}

}  // namespace dragon::analyze
