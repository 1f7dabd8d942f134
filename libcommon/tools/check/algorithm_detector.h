// Chooses the algorithms to compute for a line that names none, learning from earlier matches which
// one each digest length means. Not thread-safe, except possible(), which uses nothing learnt.
#pragma once

#include "formats/manifest/expectation.h"

namespace dragon::check {

class AlgorithmDetector {
 public:
  // The best guess for each digest, or every possible algorithm for an ambiguous one.
  std::vector<DigestSpec> likely(const Expectation& expected) const {
    return specs(expected, false);
  }
  std::vector<DigestSpec> possible(const Expectation& expected) const {
    return specs(expected, true);
  }
  bool is_ambiguous(const Expectation& expected) const;

  void learn(std::span<const std::string_view> matches);
  // Stops using the manifest's file name as a hint, after it has led to a wrong guess.
  void distrust_hints() { trusts_hints_ = false; }

 private:
  std::vector<DigestSpec> specs(const Expectation& expected, bool all) const;
  std::optional<std::string_view> best_guess(const ExpectedDigest& wanted) const;

  std::vector<std::string_view> matched_;  // Algorithms that have matched, most recent last.
  bool trusts_hints_ = true;
};

}  // namespace dragon::check
