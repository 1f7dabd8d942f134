// Which algorithms to compute for a line that names none. What a digest's length stands for is
// learnt from the matches. possible() does not depend on that, so any thread may call it.
#pragma once

#include "tools/check/expectation.h"

namespace dragon::check {

class AlgorithmDetector {
 public:
  explicit AlgorithmDetector(u64 part_bytes) : part_bytes_(part_bytes) {}

  // The best guesses, or all that are possible where it is in doubt.
  std::vector<DigestSpec> likely(const Expectation& expected) const {
    return specs(expected, false);
  }
  std::vector<DigestSpec> possible(const Expectation& expected) const {
    return specs(expected, true);
  }
  bool is_ambiguous(const Expectation& expected) const;

  void learn(std::span<const std::string_view> matches);
  // For when a manifest's name has been misleading.
  void distrust_hints() { trusts_hints_ = false; }

 private:
  std::vector<DigestSpec> specs(const Expectation& expected, bool all) const;
  std::optional<std::string_view> best_guess(const ExpectedDigest& wanted) const;

  u64 part_bytes_;
  std::vector<std::string_view> matched_;  // The latest last.
  bool trusts_hints_ = true;
};

}  // namespace dragon::check
