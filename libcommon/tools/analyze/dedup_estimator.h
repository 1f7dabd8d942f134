// The accounts of one way of chunking, kept file by file. It belongs to one thread.
#pragma once

#include "tools/analyze/top_duplicate_paths.h"
#include "tools/analyze/zeros.h"

namespace dragon::analyze {

class DedupEstimator {
 public:
  DedupEstimator(const DigestSpec& spec, u64 index_bytes, kernels::SimdLevel level);

  const DigestSpec& spec() const { return spec_; }
  Index& index() { return index_; }

  // The next chunk of the present file. `bytes` is the part of its length that is in no hole.
  void add(const Key& key, u32 length, u32 bytes);
  // Each file ends in one of these, which also say whether its chunks count.
  void keep_file(const std::string& path);
  void drop_file();

  // Looks up the present file's chunks now, which makes it costly to drop.
  void index_current_file();
  // So far, and roughly. Nothing until there is something to go by.
  std::optional<double> running_ratio() const;
  // Once. `known_threshold` is the lowest of the saved indexes that were marked in this one.
  Result conclude(std::optional<u64> known_threshold);

 private:
  struct Chunk {
    Key key;
    u32 bytes;
  };
  struct Sums {
    u64 bytes = 0;
    u64 chunks = 0;
    u64 zero_bytes = 0;
    u64 zero_chunks = 0;
    // Of the chunks that have been looked up. Duplicates count for those that are not sampled too.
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
  // Nearly every file ends before its chunks have touched the index, and can be dropped for free.
  std::vector<Chunk> waiting_;
  bool is_in_transaction_ = false;
  Chunk last_{};
  u32 last_length_ = 0;
};

}  // namespace dragon::analyze
