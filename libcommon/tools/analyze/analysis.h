// One run of dragon-analyze: takes files or a chunk listing, and gives the findings. It belongs to
// one thread, and failures throw Error.
#pragma once

#include "engine/run.h"
#include "engine/sources/file_source.h"
#include "tools/analyze/catalogue.h"
#include "tools/analyze/compressibility.h"
#include "tools/analyze/reclaim_estimator.h"
#include "tools/analyze/saved_index.h"

namespace dragon::analyze {

class Analysis {
 public:
  struct Settings {
    WorkerSettings workers;
    u64 index_bytes = 0;  // Shared by all the digest specs.
    bool finds_identical_files = false;
    u64 file_bytes_min = 0;
    std::vector<SavedIndex> against{};
  };
  struct Hooks {
    std::function<void(const Progress&)> on_tick;
    FileFilter is_own_output;
    bool shows_progress = false;  // If so, find the total size early and keep the ratio current.
  };

  Analysis(Settings settings, Hooks hooks, Log& log);

  // Call exactly one of these two, once.
  Outcome read_files(SplitSettings split, const std::vector<DigestSpec>& specs);
  void read_listing(bool null_terminated);

  // The deduplication ratio so far, for the first digest spec.
  std::optional<double> running_ratio() const;

  Findings conclude();
  void save(Output& output) { save_indexes(estimators_, output); }
  // Null without --duplicates.
  IdenticalFiles* identical_files() { return identical_files_ ? &*identical_files_ : nullptr; }

 private:
  class FileSink;
  class ListingReader;

  void begin(const std::vector<DigestSpec>& specs);

  Settings settings_;
  Hooks hooks_;
  Log& log_;
  Totals totals_;
  std::deque<DedupEstimator> estimators_;
  std::vector<std::optional<Compression>> compressions_;
  std::map<size_t, ReclaimEstimator> reclaims_;  // By spec.
  FileSystems file_systems_;
  std::optional<IdenticalFiles> identical_files_;
};

}  // namespace dragon::analyze
