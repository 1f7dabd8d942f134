// Which algorithms to compute for a line that names none. What a digest's length stands for is
// learnt from the matches. Any thread may ask it while none is teaching it.
#pragma once

#include "tools/check/expectation.h"

namespace dragon::check {

class Guesser {
 public:
  explicit Guesser(u64 part_bytes) : part_bytes_(part_bytes) {}

  // The best guesses, or all that are possible where it is in doubt.
  std::vector<Measure> likely(const Expectation& expected) const {
    return measures(expected, false);
  }
  std::vector<Measure> possible(const Expectation& expected) const {
    return measures(expected, true);
  }
  bool is_in_doubt(const Expectation& expected) const;

  void learn(const std::vector<std::string_view>& matches);
  // For when a manifest's name has been misleading.
  void distrust_hints() { trusts_hints_ = false; }

 private:
  std::vector<Measure> measures(const Expectation& expected, bool all) const;
  std::optional<std::string_view> best_guess(const Wanted& wanted) const;

  u64 part_bytes_;
  std::vector<std::string_view> proven_;  // The latest last.
  bool trusts_hints_ = true;
};

}  // namespace dragon::check
