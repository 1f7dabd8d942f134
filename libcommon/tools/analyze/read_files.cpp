#include "io/holes.h"
#include "tools/analyze/analysis.h"

namespace dragon::analyze {

class Analysis::FileSink final : public ResultSink {
 public:
  FileSink(Analysis& analysis, const Root& root)
      : analysis_(analysis), opener_(root), samples_(analysis.estimators_.size()) {}

  const Compressibility& sample(size_t spec) const { return samples_[spec]; }

  void chunks(const File& file, const ChunkRun& run) override {
    DedupEstimator& estimator = analysis_.estimators_[run.spec];
    Compressibility& sample = samples_[run.spec];
    Key::of_each(run.digests, estimator.spec().info().digest_bytes, keys_);
    Holes* const holes = holes_in(file, run.spec);
    FilePtr shared;
    u64 offset = run.offset;
    for (size_t i = 0; i < run.lengths.size(); offset += run.lengths[i++]) {
      const Key& key = keys_[i];
      const u32 length = run.lengths[i];
      const auto bytes =
          static_cast<u32>(length - (holes != nullptr ? holes->bytes_in(offset, length) : 0));
      estimator.add(key, length, bytes);
      if (run.spec == 0) hole_bytes_ += length - bytes;
      if (bytes == 0 || file.kind == FileKind::stream || !sample.wants(key)) continue;
      if (!shared) shared = std::make_shared<const File>(file);
      sample.add(key, {shared, offset, length, bytes});
    }
  }

  void file_done(const File& file, const FileDigests& digests) override {
    for (DedupEstimator& estimator : analysis_.estimators_) estimator.keep_file(file.path);
    if (analysis_.identical_files_) analysis_.identical_files_->add(file, digests.by_spec.back());
    Totals& totals = analysis_.totals_;
    ++totals.files;
    totals.hole_bytes = totals.hole_bytes.value_or(0) + hole_bytes_;
    end_file();
  }

  void file_failed(const File& /*file*/, const InputError& /*error*/) override {
    for (DedupEstimator& estimator : analysis_.estimators_) estimator.drop_file();
    ++analysis_.totals_.failures;
    end_file();
  }

 private:
  // If the file can no longer be opened, its holes count as zeros.
  Holes* holes_in(const File& file, size_t spec) {
    try {
      if (file.may_have_holes && !sparse_file_) sparse_file_ = opener_.open(file);
    } catch (const InputError&) {
      return nullptr;
    }
    if (!sparse_file_) return nullptr;
    return &holes_.try_emplace(spec, sparse_file_.get(), file.identity.size).first->second;
  }

  void end_file() {
    holes_.clear();
    sparse_file_ = {};
    hole_bytes_ = 0;
  }

  Analysis& analysis_;
  Opener opener_;
  std::vector<Compressibility> samples_;
  std::vector<Key> keys_;  // Of the current run.
  Descriptor sparse_file_;
  std::map<size_t, Holes> holes_;  // By spec, since each goes through the file at its own pace.
  u64 hole_bytes_ = 0;
};

Outcome Analysis::read_files(SplitSettings split, const std::vector<DigestSpec>& specs) {
  begin(specs);
  totals_.hole_bytes = 0;
  Recipe recipe{specs};
  if (identical_files_) recipe.specs.push_back({Algorithm::blake3});

  // `skip` runs during the walk, so an extra hard link is never read. Where operands can overlap,
  // even a file with one link may be seen twice.
  SeenFiles seen;
  const bool may_overlap = split.operands.size() > 1 || split.files_from || split.walk.follow_links;
  split.walk.wants_all_handles = may_overlap || identical_files_;
  split.skip = [&](const File& file, const Root& /*root*/) {
    if (file.kind == FileKind::stream || (file.links < 2 && !may_overlap) ||
        seen.is_new(identity_key(file)))
      return false;
    ++totals_.links;
    totals_.link_bytes += file.identity.size;
    return true;
  };

  const WorkerSettings& workers = settings_.workers;
  Storage storage(
      split.directory ? Root(*split.directory, Root::Absolute::as_they_are) : Root(),
      {.readers = workers.readers, .rate = workers.rate, .is_direct = workers.is_direct});
  FileSink sink(*this, storage.root());
  split.walk.threads = workers.walk_threads();
  FileSource source(std::move(split));
  const auto on_tick = [&](const Progress& progress) {
    if (hooks_.shows_progress) estimators_.front().index_current_file();
    hooks_.on_tick(progress);
  };
  Outcome outcome = run_job({.source = source,
                             .sink = std::ref(sink),
                             .recipe = std::make_shared<const Recipe>(std::move(recipe)),
                             .skip = hooks_.is_own_output,
                             .on_tick = on_tick,
                             .wants_total = hooks_.shows_progress},
                            workers, log_);
  for (size_t i = 0; i < specs.size(); ++i)
    compressions_[i] = sink.sample(i).measure(storage, workers.threads, log_);
  return outcome;
}

}  // namespace dragon::analyze
