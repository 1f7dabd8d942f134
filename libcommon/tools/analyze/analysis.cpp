#include "tools/analyze/analysis.h"

#include <algorithm>

namespace dragon::analyze {

Analysis::Analysis(Settings settings, Hooks hooks, Log& log)
    : settings_(std::move(settings)), hooks_(std::move(hooks)), log_(log) {
  if (settings_.finds_identical_files) identical_files_.emplace();
}

void Analysis::begin(const std::vector<DigestSpec>& specs) {
  // Indexing a small chunk takes about half as long as hashing it.
  const unsigned index_threads = settings_.workers.threads / 2;
  for (const DigestSpec& spec : specs) {
    for (const SavedIndex& saved : settings_.against) saved.require(spec);
    estimators_.emplace_back(spec, settings_.index_bytes / specs.size(), settings_.workers.level,
                             index_threads);
  }
  compressions_.resize(specs.size());
}

std::optional<double> Analysis::running_ratio() const {
  return estimators_.empty() ? std::nullopt : estimators_.front().running_ratio();
}

Findings Analysis::conclude() {
  Findings findings{totals_, {}};
  for (size_t i = 0; i < estimators_.size(); ++i) {
    std::optional<u64> threshold;
    for (const SavedIndex& saved : settings_.against)
      threshold = std::min(threshold.value_or(kUnlimited), saved.mark_in(estimators_[i]));
    findings.results.push_back(estimators_[i].conclude(threshold));
    findings.results.back().compression = compressions_[i];
  }
  return findings;
}

}  // namespace dragon::analyze
