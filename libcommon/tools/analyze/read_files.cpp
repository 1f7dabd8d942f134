#include <fmt/core.h>

#include "base/checksum.h"
#include "tools/analyze/analysis.h"
#include "tools/analyze/file_layout.h"

namespace dragon::analyze {
namespace {

// Whether the walk could come to a file with one link twice, as through a bind mount.
bool may_list_a_file_twice(const SplitSettings& split, const Root& root) {
  if (split.operands.size() != 1 || split.files_from || split.walk.follow_links) return true;
  std::string top = root.real_path(split.operands.front()).value_or("");
  if (top == "/") top.clear();
  const MountTable mounts = MountTable::read();
  return mounts.all().empty() || std::ranges::any_of(mounts.all(), [&](const Mount& mount) {
           return is_beneath(mount.point, top);
         });
}

}  // namespace

class Analysis::FileSink final : public ResultSink {
 public:
  FileSink(Analysis& analysis, Storage& storage, bool may_overlap)
      : analysis_(analysis),
        may_overlap_(may_overlap),
        opener_(storage.root()),
        devices_(storage),
        samples_(analysis.estimators_.size()) {}

  const Compressibility& sample(size_t spec) const { return samples_[spec]; }
  // Of the files that were known to be further names only once they had been read.
  u64 links() const { return links_; }
  u64 link_bytes() const { return link_bytes_; }

  void chunks(const File& file, const ChunkRun& run) override {
    DedupEstimator& estimator = analysis_.estimators_[run.spec];
    Compressibility& sample = samples_[run.spec];
    FileLayout& layout = current_.layout
                             ? *current_.layout
                             : current_.layout.emplace(file, opener_, analysis_.file_systems_);
    Key::of_each(run.digests, estimator.spec().info().digest_bytes, keys_);
    if (run.spec == 0 && needs_content_for_identity(file))
      current_.checksum = checksum(run.digests, current_.checksum);
    FilePtr shared;
    data_bytes_.resize(run.lengths.size());
    u64 offset = run.offset;
    for (size_t i = 0; i < run.lengths.size(); offset += run.lengths[i++]) {
      const Key& key = keys_[i];
      const u32 length = run.lengths[i];
      const u32 bytes = data_bytes_[i] = static_cast<u32>(
          length -
          (file.may_have_holes ? layout.hole_bytes_in(run.spec, {offset, offset + length}) : 0));
      estimator.add(key, length, bytes);
      if (run.spec == 0) current_.hole_bytes += length - bytes;
      if (bytes == 0 || file.kind == FileKind::stream || !sample.wants(key)) continue;
      if (!shared) shared = std::make_shared<const File>(file);
      sample.add(key, {shared, offset, length, bytes});
    }
    add_extents(layout, run, offset);
  }

  void file_done(const File& file, const FileDigests& digests) override {
    if (needs_content_for_identity(file) &&
        !seen_.is_new(fmt::format("{} {}", identity_key(file.identity, ""), current_.checksum))) {
      ++links_;
      link_bytes_ += digests.size;
      return drop_file();
    }
    for (DedupEstimator& estimator : analysis_.estimators_) estimator.keep_file(file.path);
    for (auto& [spec, reclaim] : analysis_.reclaims_) reclaim.keep_file();
    if (analysis_.identical_files_) {
      const u64 data_bytes = digests.size - current_.hole_bytes;
      analysis_.identical_files_->add(
          file, digests.by_spec.back(),
          {data_bytes, std::min(data_bytes, current_.shared_bytes), current_.shared_place});
    }
    Totals& totals = analysis_.totals_;
    ++totals.files;
    totals.hole_bytes = totals.hole_bytes.value_or(0) + current_.hole_bytes;
    end_file();
  }

  void file_failed(const File& /*file*/, const InputError& /*error*/) override {
    ++analysis_.totals_.failures;
    drop_file();
  }

 private:
  struct CurrentFile {
    std::optional<FileLayout> layout;
    u64 hole_bytes = 0;
    u64 shared_bytes = 0;
    u64 shared_place = 0;
    u32 checksum = 0;  // Of its chunks' digests.
  };

  // FUSE gives each name of a file its own handle. There, two names are one file if their numbers,
  // size, times and content are all equal.
  bool needs_content_for_identity(const File& file) {
    return file.kind == FileKind::regular && (file.links > 1 || may_overlap_) &&
           !devices_.device_of(file).info().has_stable_inodes;
  }

  // The extents matter where they can be shared, and for zeros, which may be preallocated.
  void add_extents(FileLayout& layout, const ChunkRun& run, u64 end) {
    const DedupEstimator& estimator = analysis_.estimators_[run.spec];
    const auto is_zeros = [&](const Key& key) { return estimator.in_index(key) == kZeroChunk; };
    const bool needs_extents = layout.may_be_shared() || std::ranges::any_of(keys_, is_zeros);
    if (!needs_extents && layout.file_system() == 0) return;
    const std::vector<DiskExtent> extents =
        needs_extents ? layout.extents_in({run.offset, end}) : std::vector<DiskExtent>();
    for (const DiskExtent& extent : written_parts(extents, {run.offset, end})) {
      if (run.spec != 0 || !extent.is_shared()) continue;
      if (current_.shared_bytes == 0) current_.shared_place = extent.position;
      current_.shared_bytes += extent.range.size();
    }

    const auto reclaim = analysis_.reclaims_.find(run.spec);
    if (reclaim == analysis_.reclaims_.end()) return;
    const bool has_preallocation = bytes_in(extents, &DiskExtent::is_preallocated) != 0;
    u64 offset = run.offset;
    for (size_t i = 0; i < run.lengths.size(); offset += run.lengths[i++]) {
      if (data_bytes_[i] == 0) continue;
      const auto written = written_parts(extents, {offset, offset + run.lengths[i]});
      if (has_preallocation && written.empty() && is_zeros(keys_[i])) {
        reclaim->second.add_preallocated(data_bytes_[i]);
      } else if (!extents.empty() && extents.front().is_inline()) {
        reclaim->second.add_unshareable(estimator.in_index(keys_[i]), data_bytes_[i]);
      } else {
        reclaim->second.add(estimator.in_index(keys_[i]), data_bytes_[i], layout.file_system(),
                            written);
      }
    }
  }

  void drop_file() {
    for (DedupEstimator& estimator : analysis_.estimators_) estimator.drop_file();
    for (auto& [spec, reclaim] : analysis_.reclaims_) reclaim.drop_file();
    end_file();
  }

  void end_file() {
    current_.layout.reset();
    current_.hole_bytes = current_.shared_bytes = current_.shared_place = current_.checksum = 0;
  }

  Analysis& analysis_;
  bool may_overlap_;
  Opener opener_;
  DeviceFinder devices_;
  std::vector<Compressibility> samples_;
  SeenFiles seen_;
  u64 links_ = 0;
  u64 link_bytes_ = 0;
  CurrentFile current_;
  // For each chunk of the current run.
  std::vector<Key> keys_;
  std::vector<u32> data_bytes_;  // Its length without holes.
};

Outcome Analysis::read_files(SplitSettings split, const std::vector<DigestSpec>& specs) {
  // About what a row of a ReclaimEstimator takes in $TMPDIR while it is sorted.
  constexpr u64 kRowBytes = 64;
  begin(specs);
  for (size_t i = 0; i < specs.size(); ++i) {
    if (!specs[i].is_content_defined())
      reclaims_.try_emplace(i, settings_.index_bytes / specs.size() / kRowBytes);
  }
  totals_.hole_bytes = 0;
  Recipe recipe{specs};
  if (identical_files_) recipe.specs.push_back({Algorithm::blake3});

  const WorkerSettings& workers = settings_.workers;
  Storage storage(
      split.directory ? Root(*split.directory, Root::Absolute::as_they_are) : Root(),
      {.readers = workers.readers, .rate = workers.rate, .is_direct = workers.is_direct});

  // `skip` runs during the walk, so an extra hard link is never read.
  SeenFiles seen;
  const bool may_overlap = may_list_a_file_twice(split, storage.root());
  split.walk.wants_all_handles = may_overlap || identical_files_;
  split.skip = [&](const File& file, const Root& /*root*/) {
    if (file.kind == FileKind::stream) return false;
    if (file.kind == FileKind::regular && file.identity.size < settings_.file_bytes_min) {
      ++totals_.small_files;
      return true;
    }
    if ((file.links < 2 && !may_overlap) || seen.is_new(identity_key(file))) return false;
    ++totals_.links;
    totals_.link_bytes += file.identity.size;
    return true;
  };

  FileSink sink(*this, storage, may_overlap);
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
  totals_.links += sink.links();
  totals_.link_bytes += sink.link_bytes();
  for (size_t i = 0; i < specs.size(); ++i)
    compressions_[i] = sink.sample(i).measure(storage, workers.threads, log_);
  return outcome;
}

}  // namespace dragon::analyze
