#include "tools/check/algorithm_detector.h"

#include <algorithm>

namespace dragon::check {

bool AlgorithmDetector::is_ambiguous(const Expectation& expected) const {
  return std::ranges::any_of(expected.digests,
                             [&](const ExpectedDigest& wanted) { return !best_guess(wanted); });
}

void AlgorithmDetector::learn(std::span<const std::string_view> matches) {
  for (const std::string_view name : matches) {
    std::erase(matched_, name);
    matched_.push_back(name);
  }
}

std::vector<DigestSpec> AlgorithmDetector::specs(const Expectation& expected, bool all) const {
  if (expected.chunks) return {expected.chunks->spec};
  std::vector<DigestSpec> chosen;
  for (const ExpectedDigest& wanted : expected.digests) {
    const std::optional<std::string_view> best = all ? std::nullopt : best_guess(wanted);
    for (const std::string_view name : wanted.names) {
      if (name != best.value_or(name)) continue;
      for (const DigestSpec& spec : wanted.specs_for(name)) {
        if (std::ranges::count(chosen, spec) == 0) chosen.push_back(spec);
      }
    }
  }
  return chosen;
}

std::optional<std::string_view> AlgorithmDetector::best_guess(const ExpectedDigest& wanted) const {
  if (wanted.names.size() == 1 || (wanted.is_hinted && trusts_hints_)) return wanted.names.front();
  const auto latest = std::find_first_of(matched_.rbegin(), matched_.rend(), wanted.names.begin(),
                                         wanted.names.end());
  return latest == matched_.rend() ? std::nullopt : std::optional(*latest);
}

}  // namespace dragon::check
