#include "tools/analyze/analysis.h"

#include <algorithm>

namespace dragon::dedup {

Analysis::Analysis(Settings settings, Hooks hooks, Log& log)
    : settings_(std::move(settings)), hooks_(std::move(hooks)), log_(log) {
  if (settings_.finds_identical_files) identical_files_.emplace();
}

void Analysis::begin(const std::vector<Measure>& measures) {
  for (const Measure& measure : measures) {
    for (const SavedIndex& saved : settings_.against) saved.require(measure);
    reckonings_.emplace_back(measure, settings_.index_bytes / measures.size(),
                             settings_.workers.level);
  }
  compressions_.resize(measures.size());
}

std::optional<double> Analysis::running_ratio() const {
  return reckonings_.empty() ? std::nullopt : reckonings_.front().running_ratio();
}

Findings Analysis::conclude() {
  Findings findings{totals_, {}};
  for (size_t i = 0; i < reckonings_.size(); ++i) {
    std::optional<u64> threshold;
    for (const SavedIndex& saved : settings_.against)
      threshold = std::min(threshold.value_or(kEndless), saved.mark_in(reckonings_[i]));
    findings.results.push_back(reckonings_[i].conclude(threshold));
    findings.results.back().compression = compressions_[i];
  }
  return findings;
}

}  // namespace dragon::dedup
