// Adds a hint to a MISSING and an EXTRA line if their names differ only in case or Unicode form.
// The two may be far apart, so results wait here until the directory has been compared to its end,
// or until a limit in base/limits.h is reached. Belongs to one thread.
#pragma once

#include <deque>
#include <functional>
#include <map>

#include "tools/diff/finding.h"

namespace dragon::diff {

class TwinFinder {
 public:
  explicit TwinFinder(std::function<void(PathResult)> pass_on) : pass_on_(std::move(pass_on)) {}

  // `only_on` is set if the path is on one side only, and its directory on both.
  void add(PathResult result, std::optional<size_t> only_on = {});
  // Call for each path that is compared, before its result is added.
  void advance_to(std::string_view path);
  void flush() { advance_to(""); }

 private:
  using Key = std::pair<size_t, std::string>;  // The side, and the path with its name folded.

  struct Waiting {
    PathResult result;
    std::optional<Key> key;
    u64 position;
    size_t bytes;
  };

  std::function<void(PathResult)> pass_on_;
  std::deque<Waiting> waiting_;
  std::map<Key, PathResult*> by_key_;
  size_t bytes_ = 0;
  u64 position_ = 0;
};

}  // namespace dragon::diff
