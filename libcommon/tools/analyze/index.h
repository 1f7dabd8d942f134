// The distinct chunks seen so far, in bounded memory. When they outgrow it, only those whose key is
// under a threshold are kept. That sample has either all copies of a chunk or none, and does not
// depend on the input order. It belongs to one thread.
#pragma once

#include <array>
#include <compare>
#include <span>
#include <vector>

#include "base/parallel_for.h"
#include "model/recipe.h"

namespace dragon::analyze {

// A 96-bit hash of a digest of any length, uniformly distributed even if the digest is not.
struct Key {
  static Key of(std::span<const u8> digest);
  // The keys of concatenated digests. It is several times as fast as a call of of() for each.
  static void of_each(std::span<const u8> digests, size_t digest_bytes, std::vector<Key>& keys);
  auto operator<=>(const Key&) const = default;  // NOLINT(modernize-use-nullptr): it has none

  u64 high = 0;
  u32 low = 0;
};

// The key of the full-length chunk of zeros. It is under every threshold, so always sampled: that
// one chunk may be half of all the data.
constexpr Key kZeroChunk{};

// The share of all keys that are at or under a threshold.
inline double share_under(u64 threshold) { return (static_cast<double>(threshold) + 1) * 0x1p-64; }

class Index {
 public:
  static constexpr u16 kCopiesMax = 0xffff;

  struct Entry {
    Key key() const { return {high, low}; }

    u64 high = 0;
    u32 low = 0;
    u32 bytes = 0;  // 0 in a free slot.
    u16 copies = 0;
    // The value of `copies` before `transaction`, for rolling back.
    u16 copies_before = 0;
    u32 transaction : 31 = 0;
    u32 is_known : 1 = 0;
  };

  struct Chunk {
    Key key() const { return {high, low}; }

    u64 high;
    u32 low;
    u32 bytes;
  };

  // add_all() may use this many threads.
  explicit Index(u64 memory_bytes, unsigned threads = 1);

  // No key with a higher `high` is kept. kUnlimited while the index is exact.
  u64 threshold() const { return threshold_; }
  u64 size() const { return size_; }

  // The key must be under the threshold, and `bytes` above 0. Returns the number of duplicate
  // bytes: all or none, unless the copies have different holes. An entry keeps the largest `bytes`.
  u32 add(const Key& key, u32 bytes);
  // Adds those of the chunks that are under the threshold. Returns an estimate of the duplicate
  // bytes among all of them, which does not depend on the number of threads.
  double add_all(std::span<const Chunk> chunks);
  // Marks the chunk, if it is in this index, as also being in an --against index.
  void mark_known(const Key& key);

  // It stops at kCopiesMax.
  u16 copies_of(const Key& key) { return shards_[shard_of(key)].slot_for(key).copies; }

  // Later additions can be rolled back, at the cost of a pass over the whole index.
  void begin_transaction() { transaction_ = ++transaction_count_; }
  void commit_transaction();
  void roll_back_transaction();

  template <class Visit>
  void for_each(Visit visit) const {
    for (const Shard& shard : shards_) shard.for_each(visit);
  }

  // Adds every entry to a copy of `empty`, on several threads, and returns the sum of the copies.
  template <class Sum>
  Sum sum_entries(const Sum& empty) {
    std::vector<Sum> sums(shards_.size(), empty);
    const auto sum_shard = [&](size_t i) {
      shards_[i].for_each([&](const Entry& entry) { sums[i].add(entry); });
    };
    if (size_ >= kEntriesForThreadsMin) {
      parallel_for_.run(shards_.size(), sum_shard);
    } else {
      for (size_t i = 0; i < shards_.size(); ++i) sum_shard(i);
    }
    Sum total = empty;
    for (const Sum& sum : sums) total.add(sum);
    return total;
  }

 private:
  static constexpr u64 kEntriesForThreadsMin = 65536;

  // A table with linear probing. Each grows by itself, so growing takes little extra memory.
  struct Shard {
    size_t home_of(const Key& key) const;
    // The key's slot, or the free one where it belongs.
    Entry& slot_for(const Key& key);
    void prefetch(const Key& key) const;

    template <class Visit>
    void for_each(const Visit& visit) const {
      // Half the slots may be free. Gathering the others first avoids a mispredicted branch for
      // each.
      std::array<const Entry*, 256> used{};
      for (std::span<const Entry> left = slots; !left.empty();) {
        const std::span<const Entry> group = left.first(std::min(left.size(), used.size()));
        size_t count = 0;
        for (const Entry& entry : group) {
          used[count] = &entry;
          count += entry.bytes != 0 ? 1 : 0;
        }
        for (const Entry* entry : std::span(used).first(count)) visit(*entry);
        left = left.subspan(group.size());
      }
    }

    std::vector<Entry> slots;
    size_t size = 0;
    unsigned growths_left = 0;
    std::vector<Entry> undo_log;  // Entries as they were before this transaction raised `bytes`.
  };

  // Chunks grouped by shard, and otherwise in their original order.
  struct SortedChunks {
    std::span<const Chunk> of_shard(size_t shard) const {
      return std::span(chunks).subspan(starts[shard], starts[shard + 1] - starts[shard]);
    }

    std::vector<Chunk> chunks;
    std::vector<u32> starts;
  };

  void sort_by_shard(std::span<const Chunk> chunks, SortedChunks& sorted) const;
  size_t shard_of(const Key& key) const { return key.low & (shards_.size() - 1); }
  // These two touch only the one shard, so different shards may be on different threads.
  u32 add_to(Shard& shard, const Key& key, u32 bytes) const;
  // Drops the entries that are over the threshold or have no copies.
  void rebuild(Shard& shard) const;
  void rebuild_all();
  std::optional<u64> add_by_shard(std::span<const Chunk> chunks);

  std::vector<Shard> shards_;
  size_t shard_slots_max_;
  u64 size_ = 0;
  u64 threshold_ = kUnlimited;
  u32 transaction_ = 0;
  u32 transaction_count_ = 0;
  std::vector<SortedChunks> parts_;  // Of the chunks that add_by_shard() is adding.
  ParallelFor parallel_for_;
};

}  // namespace dragon::analyze
