// The results of an analysis. Holes and extra hard links count only in their own fields of Totals.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "io/file_systems.h"
#include "model/recipe.h"

namespace dragon::analyze {

// With its 95% interval, which is a single point if it is exact.
struct Estimate {
  u64 value = 0;
  u64 low = 0;
  u64 high = 0;
  bool is_exact = true;
};

// A file or a directory. The first copy of a chunk, in the order of the input, is no duplicate.
struct DuplicatePath {
  std::string path;
  u64 bytes = 0;
  u64 duplicate_bytes = 0;
};

// The distinct chunks that occur from `copies_min` to `copies_max` times.
struct Repeats {
  u64 copies_min;
  std::optional<u64> copies_max;
  u64 chunks = 0;
  u64 unique_bytes = 0;
};

// The share of the unique bytes that is saved by compressing each chunk alone.
struct Compression {
  u64 chunks_tried;
  double lz4_saving;
  double zlib_saving;
  double zstd_saving;
};

// How the duplicate bytes stand on their file systems.
struct Reclaim {
  u64 already_shared_bytes;
  u64 reclaimable_bytes;
  bool is_exact;
};

// The result for one digest spec.
struct Result {
  double ratio() const {
    return unique.value == 0 ? 1 : static_cast<double>(bytes) / static_cast<double>(unique.value);
  }
  double saving() const { return 1 - 1 / ratio(); }

  DigestSpec spec;
  u64 bytes = 0;
  u64 chunks = 0;
  Estimate unique{};
  u64 unique_chunks = 0;
  double share_sampled = 1;
  u64 zero_chunks = 0;
  u64 zero_bytes = 0;
  std::vector<Repeats> repeats{};
  std::vector<DuplicatePath> directories{};
  std::vector<DuplicatePath> files{};
  std::optional<Compression> compression{};
  // The unique bytes that none of the saved indexes has.
  std::optional<Estimate> unseen{};
  std::optional<Reclaim> reclaim{};  // Only for fixed chunks of files.
};

// Of the input, however it is chunked.
struct Totals {
  u64 files = 0;
  u64 failures = 0;
  std::optional<u64> hole_bytes;  // Unknown for a listing.
  u64 links = 0;
  u64 link_bytes = 0;
  u64 small_files = 0;  // Left out by --min-size.
};

struct Findings {
  u64 bytes() const { return results.front().bytes; }
  // The result with the most that dragon-dedup could reclaim. Null if it could reclaim nothing.
  const Result* best_to_reclaim() const;

  Totals totals;
  std::vector<Result> results;
  std::vector<FileSystem> file_systems{};
  std::string
      dedup_command{};  // For best_to_reclaim(). Empty if no command could repeat the input.
};

}  // namespace dragon::analyze
