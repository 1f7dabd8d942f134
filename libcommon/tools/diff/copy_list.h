// --format files0: the paths that rsync must copy again to make NEW the same as OLD. Belongs to one
// thread.
#pragma once

#include "io/database.h"
#include "io/output.h"
#include "tools/diff/finding.h"

namespace dragon::diff {

class CopyList {
 public:
  explicit CopyList(Output& output) : output_(output) {}

  void add(const PathResult& result);
  // `first_directory` is as in MatchTotals.
  void finish(const std::string& first_directory);

 private:
  void write(std::string_view path);

  Output& output_;
  std::optional<Database> links_;  // Made for the first file that has several links.
  std::string last_path_;
  bool needs_root_ = false;
  bool has_named_root_ = false;
};

}  // namespace dragon::diff
