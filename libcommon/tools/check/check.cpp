#include "tools/check/check.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>

#include "base/error.h"
#include "engine/reverify.h"
#include "tools/check/algorithm_detector.h"
#include "tools/check/comparison.h"
#include "tools/check/expectations.h"
#include "tools/check/result_printer.h"
#include "tools/check/unlisted_file_finder.h"

namespace dragon::check {
namespace {

// A run of the pipeline has one recipe, so a new run begins where the manifests need another. The
// source's thread takes expectations and queues them; the pipeline's holds the results against
// them.
class Checker final : public ResultSink {
 public:
  Checker(const Settings& settings, const Hooks& hooks, Output& output, Log& log)
      : settings_(settings),
        hooks_(hooks),
        log_(log),
        root_(settings.directory ? Root(*settings.directory, Root::Absolute::as_they_are) : Root()),
        expectations_(settings, root_, chunks_, log),
        printer_(settings, output, log),
        detector_(settings.part_bytes) {
    if (root_.error()) throw UsageError("-C", root_.error()->text());
  }

  Outcome run() {
    WalkSettings walk = settings_.complete_walk;
    walk.excludes = under_directory(walk.excludes);
    UnlistedFileFinder unlisted(root_, under_directory(settings_.complete), std::move(walk));
    while (const Expectations::Item* next = expectations_.peek()) {
      if (const auto* expected = std::get_if<Expectation>(next)) {
        run_from(*expected, unlisted);
      } else {
        queue_.push_back(expectations_.take());
      }
      close_manifests();
    }
    report_unlisted(unlisted);
    outcome_.failures = printer_.failures();
    return outcome_;
  }

 private:
  // With -C, absolute paths too are looked for under that directory.
  std::vector<std::string> under_directory(std::vector<std::string> paths) const {
    for (std::string& path : paths)
      path.insert(0, settings_.directory && path.starts_with('/') ? "." : "");
    return paths;
  }

  // While the algorithm is in doubt all are computed, in runs that start short so that this soon
  // stops.
  void run_from(const Expectation& first, UnlistedFileFinder& unlisted) {
    constexpr u64 kGrowth = 8;
    constexpr u64 kShortRunFiles = 64;
    const bool was_in_doubt = std::exchange(in_doubt_, detector_.is_in_doubt(first));
    trial_files_ = was_in_doubt && in_doubt_ ? trial_files_ * kGrowth : 1;
    Recipe recipe{detector_.likely(first)};
    // Lines that take turns among algorithms would otherwise need a run each.
    if (recipe_ && !was_in_doubt && files_in_run_ < kShortRunFiles && !recipe.lists_chunks() &&
        !recipe_->lists_chunks()) {
      for (const DigestSpec& spec : recipe_->specs) {
        if (std::ranges::count(recipe.specs, spec) == 0) recipe.specs.push_back(spec);
      }
    }
    recipe_ = std::make_shared<const Recipe>(std::move(recipe));
    files_in_run_ = 0;

    // sha256sum reads a FIFO that a manifest names, but a walk of a directory never lists one.
    SplitSettings split{
        .directory = settings_.directory,
        .walk = {.files_only = true, .refuses_special_files = !settings_.complete.empty()}};
    split.more_operands = [&] { return next_path(unlisted); };
    split.on_cancel = [&] {
      if (!source_has_ended_) expectations_.cancel();
    };
    source_has_ended_ = false;
    FileSource source(std::move(split));
    Job job{.source = source,
            .report = *this,
            .recipe = recipe_,
            .workers = settings_.workers,
            .logs_failures = false,
            .journal = hooks_.journal};
    job.on_tick = [&](Progress progress) {
      progress.bytes_done += outcome_.bytes;
      progress.bytes_total += outcome_.bytes;
      progress.files_done += outcome_.files;
      hooks_.on_tick(progress);
    };
    outcome_.add(run_pipeline(job, log_));
    if (guessed_wrong_.exchange(false)) next_detector_.distrust_hints();
    detector_ = next_detector_;
  }

  // On the source's thread.
  std::optional<std::string> next_path(UnlistedFileFinder& unlisted) {
    while (Expectations::Item* next = expectations_.peek()) {
      const auto* expected = std::get_if<Expectation>(next);
      if (expected != nullptr && files_in_run_ != 0 && !suits_this_run(*expected)) break;
      std::optional<std::string> path =
          expected != nullptr ? std::optional(expected->path) : std::nullopt;
      if (path) unlisted.note_listed(*path);
      const std::lock_guard lock(mutex_);
      queue_.push_back(expectations_.take());
      files_in_run_ += path ? 1 : 0;
      if (path) return path;
    }
    source_has_ended_ = true;
    return {};
  }

  bool suits_this_run(const Expectation& expected) const {
    const auto is_computed = [&](const DigestSpec& spec) {
      return std::ranges::count(recipe_->specs, spec) != 0;
    };
    return !guessed_wrong_ && !(in_doubt_ && files_in_run_ >= trial_files_) &&
           std::ranges::all_of(detector_.likely(expected), is_computed);
  }

  void chunks(const File& file, const ChunkRun& run) override { current().chunks(file, run); }
  void file_done(const File& file, const FileDigests& digests) override {
    current().file_done(file, digests);
    conclude(file);
  }
  void file_failed(const File& file, const InputError& error) override {
    current().file_failed(file, error);
    conclude(file);
  }

  Comparison& current() {
    if (comparison_) return *comparison_;
    close_manifests();
    const std::lock_guard lock(mutex_);
    expected_ = std::get<Expectation>(std::move(queue_.front()));
    queue_.pop_front();
    return comparison_.emplace(expected_, *recipe_, chunks_);
  }

  // A mismatch may be a wrong guess at the algorithm, or another worker's mistake. A pipe cannot be
  // read twice.
  void conclude(const File& file) {
    const bool can_reverify = !comparison_->failure() && file.kind != FileKind::stream;
    if (comparison_->is_equal() || !can_reverify) return record(*comparison_);

    const auto recipe = std::make_shared<const Recipe>(Recipe{detector_.possible(expected_)});
    Comparison second(expected_, *recipe, chunks_);
    const auto may_be_legacy = [](const ExpectedDigest& wanted) {
      return std::ranges::any_of(wanted.names, is_legacy);
    };
    try {
      if (std::ranges::any_of(expected_.digests, may_be_legacy))
        second.try_legacy(root_.open(expected_.path, O_RDONLY | O_NONBLOCK));
      if (expected_.chunks || !second.is_equal())
        reverify({.operands = {expected_.path}, .directory = settings_.directory}, recipe,
                 settings_.workers, second, log_);
    } catch (const InputError& error) {
      second.file_failed(file, error);
    }
    const auto is_computed = [&](std::string_view name) {
      return std::ranges::count(recipe_->specs, name,
                                [](const DigestSpec& m) { return name_of(m); }) != 0;
    };
    if (second.is_equal() && std::ranges::all_of(second.matches(), is_computed)) {
      log_.message(
          expected_.name,
          "it matched only when it was read again; a worker, the memory or the disk is unreliable");
    } else if (second.is_equal() && std::ranges::none_of(second.matches(), is_legacy)) {
      guessed_wrong_ = true;
    }
    record(second);
  }

  void record(const Comparison& result) {
    printer_.add(expected_, result);
    if (result.is_equal()) next_detector_.learn(result.matches());
    comparison_.reset();
  }

  void close_manifests() {
    std::unique_lock lock(mutex_);
    while (!queue_.empty() && std::holds_alternative<ManifestEnd>(queue_.front())) {
      printer_.end_manifest(std::get<ManifestEnd>(queue_.front()));
      queue_.pop_front();
    }
  }

  bool is_manifest(const File& file) const {
    return std::ranges::any_of(settings_.manifests, [&](const std::string& name) {
      return name == "-" ? is_same_file(file, root_, STDIN_FILENO)
                         : is_same_file(file, root_, AT_FDCWD, name);
    });
  }

  void report_unlisted(UnlistedFileFinder& unlisted) {
    std::set<u64> manifest_inodes;
    for (const std::string& name : settings_.manifests) {
      if (const auto status = name == "-" ? status_at(STDIN_FILENO, "") : status_at(AT_FDCWD, name))
        manifest_inodes.insert(status->st_ino);
    }
    unlisted.for_each_other([&](const Walk::Item& item) {
      if (const auto* failure = std::get_if<Failure>(&item)) return printer_.add(*failure);
      const File& file = std::get<File>(item);
      if (hooks_.is_own(file, root_) ||
          (manifest_inodes.contains(file.identity.inode) && is_manifest(file)))
        return;
      printer_.add_unlisted(file.path);
    });
    printer_.end_unlisted();
  }

  const Settings& settings_;
  const Hooks& hooks_;
  Log& log_;
  Root root_;
  ChunkStore chunks_;
  Expectations expectations_;
  ResultPrinter printer_;

  // These change only between runs.
  RecipePtr recipe_;
  AlgorithmDetector detector_;
  bool in_doubt_ = false;
  u64 trial_files_ = 1;

  u64 files_in_run_ = 0;
  std::atomic<bool> source_has_ended_ = false;
  std::atomic<bool> guessed_wrong_ = false;
  std::mutex mutex_;
  std::deque<Expectations::Item> queue_;

  Expectation expected_;
  std::optional<Comparison> comparison_;
  AlgorithmDetector next_detector_ = detector_;
  Outcome outcome_;
};

}  // namespace

Outcome check_manifests(const Settings& settings, const Hooks& hooks, Output& output, Log& log) {
  return Checker(settings, hooks, output, log).run();
}

}  // namespace dragon::check
