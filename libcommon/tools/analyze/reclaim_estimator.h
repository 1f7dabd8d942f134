// Tells how much of the duplicate data a file system could still give back, for one size of fixed
// chunks. The rest is shared already, preallocated, or has its copies on other file systems.
//
// It keeps a row in $TMPDIR for each chunk that is shared or is not on the first file system. When
// there are too many, it keeps those whose key is under a threshold, as the Index does. Belongs to
// one thread.
#pragma once

#include "io/database.h"
#include "io/extents.h"
#include "tools/analyze/findings.h"
#include "tools/analyze/index.h"

namespace dragon::analyze {

class ReclaimEstimator {
 public:
  explicit ReclaimEstimator(u64 rows_max) : rows_max_(rows_max) {}

  // Adds a chunk of the current file, with its written extents. `bytes` leaves out holes.
  void add(const Key& key, u32 bytes, size_t file_system, const std::vector<DiskExtent>& extents);
  // In place of that, for a full chunk of zeros that has never been written.
  void add_preallocated(u32 bytes) { file_preallocated_bytes_ += bytes; }
  // Or for one in the file system's metadata. Like a copy on a file system of its own, it must
  // stay.
  void add_unshareable(const Key& key, u32 bytes) { add(key, bytes, kUnlimited - last_row_, {}); }
  // End each file with one of these.
  void keep_file();
  void drop_file();

  Reclaim conclude(const Result& result, Index& index);

 private:
  void thin_out();

  std::optional<Database> database_;
  u64 threshold_ = kUnlimited;
  u64 rows_ = 0;
  u64 rows_max_;
  i64 last_row_ = 0;
  i64 last_kept_row_ = 0;
  u64 preallocated_bytes_ = 0;
  u64 file_preallocated_bytes_ = 0;
};

}  // namespace dragon::analyze
