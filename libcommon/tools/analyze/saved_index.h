// The files of --save and --against, in the format of dragon-analyze(1). Failures throw Error.
#pragma once

#include <deque>

#include "io/output.h"
#include "tools/analyze/dedup_estimator.h"

namespace dragon::analyze {

void save_indexes(std::deque<DedupEstimator>& estimators, Output& output);

// Throws UsageError if `path` is a regular file that is neither empty nor an index.
void refuse_to_replace_other_data(const std::string& path);

class SavedIndex {
 public:
  // Verifies the whole file's CRC, so that damage shows before hours of hashing, not after.
  explicit SavedIndex(const std::string& path);

  const std::string& path() const { return path_; }
  std::vector<DigestSpec> specs() const;
  // Throws UsageError unless the file has an index for this digest spec.
  void require(const DigestSpec& spec) const { find(spec); }
  // Marks its chunks as known in the estimator's index, and returns its sampling threshold.
  u64 mark_in(DedupEstimator& estimator) const;

 private:
  struct Section {
    DigestSpec spec;
    u64 threshold;
    u64 count;
    u64 offset = 0;
  };

  void read_heading(u64 file_bytes);
  const Section& find(const DigestSpec& spec) const;
  // Passes the range to `take` in pieces that hold whole entries.
  void read(u64 offset, u64 length, const std::function<void(std::span<const u8>)>& take) const;

  std::string path_;
  Descriptor file_;
  std::vector<Section> sections_;
};

}  // namespace dragon::analyze
