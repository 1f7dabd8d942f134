#include "tools/check/guesser.h"

#include <algorithm>

#include "tools/check/comparison.h"

namespace dragon::check {

bool Guesser::is_in_doubt(const Expectation& expected) const {
  return std::ranges::any_of(expected.digests,
                             [&](const Wanted& wanted) { return !best_guess(wanted); });
}

void Guesser::learn(const std::vector<std::string_view>& matches) {
  for (const std::string_view name : matches) {
    std::erase(proven_, name);
    proven_.push_back(name);
  }
}

std::vector<Measure> Guesser::measures(const Expectation& expected, bool all) const {
  if (expected.chunks) return {expected.chunks->measure};
  std::vector<Measure> chosen;
  for (const Wanted& wanted : expected.digests) {
    const std::optional<std::string_view> best = all ? std::nullopt : best_guess(wanted);
    for (const std::string_view name : wanted.names) {
      if (is_legacy(name) || name != best.value_or(name)) continue;
      Measure measure = measure_named(name).value();
      if (measure.cutting == Cutting::s3_parts) measure.bytes = part_bytes_;
      if (std::ranges::count(chosen, measure) == 0) chosen.push_back(measure);
    }
  }
  return chosen;
}

std::optional<std::string_view> Guesser::best_guess(const Wanted& wanted) const {
  if (wanted.names.size() == 1 || (wanted.is_hinted && trusts_hints_)) return wanted.names.front();
  const auto latest = std::find_first_of(proven_.rbegin(), proven_.rend(), wanted.names.begin(),
                                         wanted.names.end());
  return latest == proven_.rend() ? std::nullopt : std::optional(*latest);
}

}  // namespace dragon::check
