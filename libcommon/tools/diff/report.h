// Prints the findings in the chosen format, and counts them for the summary and the exit status.
// Belongs to one thread.
#pragma once

#include "base/log.h"
#include "tools/diff/content_comparison.h"
#include "tools/diff/copy_list.h"
#include "tools/diff/matcher.h"

namespace dragon::diff {

class Report {
 public:
  Report(const Settings& settings, Output& output, Log& log)
      : settings_(settings), output_(output), log_(log), copies_(output) {}

  // `content` is null unless the path's files were read.
  void add(const PathResult& result, ContentComparison* content);
  void finish(MatchTotals totals);

  u64 files_read() const { return files_read_; }
  bool has_differences() const;
  bool is_incomplete() const { return count_of(Class::unreadable) != 0; }
  // After finish().
  std::vector<std::string> summary() const;

 private:
  u64 count_of(Class difference) const { return counts_.at(static_cast<size_t>(difference)); }
  void print(const std::string& path, const Finding& finding);
  void print(const std::string& path, ByteRange range);

  const Settings& settings_;
  Output& output_;
  Log& log_;
  CopyList copies_;
  std::array<u64, kClassNames.size()> counts_{};
  std::array<u64, kMetaNames.size()> meta_counts_{};
  u64 files_read_ = 0;
  u64 bytes_read_ = 0;
  u64 bytes_unreadable_ = 0;
  MatchTotals totals_;
};

}  // namespace dragon::diff
