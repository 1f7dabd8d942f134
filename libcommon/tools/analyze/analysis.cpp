#include "tools/analyze/analysis.h"

#include <algorithm>

namespace dragon::analyze {

const Result* Findings::best_to_reclaim() const {
  const auto gain = [&](const Result& result) {
    const auto suits = [&](const FileSystem& file_system) {
      return file_system.can_share && result.spec.bytes % (4 * kKiB) == 0 &&
             result.spec.bytes % file_system.block_bytes == 0;
    };
    return result.reclaim && std::ranges::any_of(file_systems, suits)
               ? result.reclaim->reclaimable_bytes
               : 0;
  };
  const Result& best = *std::ranges::max_element(results, {}, gain);
  return gain(best) != 0 ? &best : nullptr;
}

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
  Findings findings{totals_, {}, file_systems_.all()};
  for (size_t i = 0; i < estimators_.size(); ++i) {
    std::optional<u64> threshold;
    for (const SavedIndex& saved : settings_.against)
      threshold = std::min(threshold.value_or(kUnlimited), saved.mark_in(estimators_[i]));
    Result& result = findings.results.emplace_back(estimators_[i].conclude(threshold));
    result.compression = compressions_[i];
    if (const auto reclaim = reclaims_.find(i); reclaim != reclaims_.end())
      result.reclaim = reclaim->second.conclude(result, estimators_[i].index());
  }
  return findings;
}

}  // namespace dragon::analyze
