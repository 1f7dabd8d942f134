// Estimates deduplication for one digest spec, file by file. It belongs to one thread.
#pragma once

#include "tools/analyze/top_duplicate_paths.h"
#include "tools/analyze/zeros.h"

namespace dragon::analyze {

class DedupEstimator {
 public:
  DedupEstimator(const DigestSpec& spec, u64 index_bytes, kernels::SimdLevel level,
                 unsigned threads);

  const DigestSpec& spec() const { return spec_; }
  Index& index() { return index_; }

  // kZeroChunk for a full chunk of zeros, and otherwise the key itself.
  Key in_index(const Key& key) const { return key == full_of_zeros_ ? kZeroChunk : key; }

  // Adds the current file's next chunk. `bytes` is its length without holes.
  void add(Key key, u32 length, u32 bytes);
  // End each file with one of these: keep_file() counts its chunks, and drop_file() discards them.
  void keep_file(const std::string& path);
  void drop_file();

  // Indexes the buffered chunks now. A later drop_file() then costs a pass over the whole index.
  void index_current_file();
  // The approximate ratio so far. Nullopt until some data has been indexed.
  std::optional<double> running_ratio() const;
  // Call once. `known_threshold` is the lowest sampling threshold of the --against indexes.
  Result conclude(std::optional<u64> known_threshold);

 private:
  struct Sums {
    u64 bytes = 0;
    u64 chunks = 0;
    u64 zero_bytes = 0;
    u64 zero_chunks = 0;
    // Of the chunks indexed so far. `duplicate_bytes` is scaled up to cover unsampled chunks.
    u64 bytes_indexed = 0;
    double duplicate_bytes = 0;
  };

  void index_waiting();

  DigestSpec spec_;
  Index index_;
  Zeros zeros_;
  u64 full_length_;
  Key full_of_zeros_;
  TopDuplicatePaths top_paths_;
  Sums sums_;

  Sums before_file_;
  // The current file's chunks that are not indexed yet. Most files fit, and cost nothing to drop.
  std::vector<Index::Chunk> waiting_;
  bool is_in_transaction_ = false;
  Index::Chunk last_{};
  u32 last_length_ = 0;
};

}  // namespace dragon::analyze
