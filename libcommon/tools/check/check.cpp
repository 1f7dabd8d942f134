#include "tools/check/check.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>

#include "base/check.h"
#include "base/error.h"
#include "tools/check/comparison.h"
#include "tools/check/manifest_source.h"
#include "tools/check/result_printer.h"

namespace dragon::check {
namespace {

class Checker {
 public:
  Checker(const Settings& settings, const Hooks& hooks, Output& output, Log& log)
      : settings_(settings),
        hooks_(hooks),
        log_(log),
        root_(settings.directory ? Root(*settings.directory, Root::Absolute::as_they_are) : Root()),
        expectations_(settings, root_, chunks_, log),
        printer_(settings, output, log) {
    if (root_.error()) throw UsageError("-C", root_.error()->text());
  }

  Outcome run() {
    WalkSettings walk = settings_.complete_walk;
    walk.excludes = under_directory(walk.excludes);
    UnlistedFileFinder unlisted(root_, under_directory(settings_.complete), std::move(walk));
    ManifestSource manifests(expectations_, unlisted);
    Outcome outcome = manifests.peek() != nullptr ? check_files(manifests) : Outcome{};
    CHECK(outcome.files + outcome.failures == manifests.file_count());
    for (const ManifestEnd& end : manifests.take_ended()) printer_.end_manifest(end);
    report_unlisted(unlisted);
    outcome.failures = printer_.failures();
    return outcome;
  }

 private:
  // With -C, absolute paths too are looked for under that directory.
  std::vector<std::string> under_directory(std::vector<std::string> paths) const {
    for (std::string& path : paths)
      path.insert(0, settings_.directory && path.starts_with('/') ? "." : "");
    return paths;
  }

  Outcome check_files(ManifestSource& manifests) {
    // sha256sum reads a FIFO that a manifest names, but a walk of a directory never lists one.
    FileSource source({.directory = settings_.directory,
                       .walk = {.files_only = true,
                                .refuses_special_files = !settings_.complete.empty(),
                                .threads = settings_.workers.walk_threads()},
                       .more_operands = &manifests});
    Engine engine(settings_.workers, AlgorithmSet().set(),
                  storage_for(source.header(), settings_.workers), log_);
    return run_job(engine,
                   {.source = source,
                    .sink = [&](const FileResult& result) { take(result, engine, manifests); },
                    .next_recipe = [&] { return manifests.next_recipe(); },
                    .on_tick = hooks_.on_tick,
                    .logs_failures = false,
                    .journal = hooks_.journal,
                    .reads_past_errors = true});
  }

  void take(const FileResult& result, Engine& engine, ManifestSource& manifests) {
    const auto& [file, ranges, recipe, cookie] = result.submission;
    if (!comparison_) {
      ListedEntry entry = manifests.take_entry();
      CHECK(entry.expected.path == file->path);
      for (const ManifestEnd& end : entry.ended_before) printer_.end_manifest(end);
      expected_ = std::move(entry.expected);
      comparison_.emplace(expected_, *recipe, chunks_);
    }
    (*comparison_)(result);
    if (!result.is_last()) return;

    // A pipe cannot be read twice.
    if (comparison_->is_equal() || comparison_->failure() || file->kind == FileKind::stream) {
      record(*comparison_, manifests, false);
    } else {
      check_again(*recipe, engine, manifests);
    }
    comparison_.reset();
  }

  // A mismatch may come from a wrong guess at the algorithm, or from another worker's mistake.
  void check_again(const Recipe& first_recipe, Engine& engine, ManifestSource& manifests) {
    const Expectation& expected = comparison_.value().expected();
    const auto recipe =
        std::make_shared<const Recipe>(manifests.every_possible_algorithm(expected));
    Comparison second(expected, *recipe, chunks_);
    reverify(engine, {.operands = {expected.path}, .directory = settings_.directory}, recipe,
             second);
    const bool was_computed = std::ranges::all_of(
        second.matching_specs(),
        [&](const DigestSpec& spec) { return std::ranges::count(first_recipe.specs, spec) != 0; });
    if (second.is_equal() && was_computed) {
      log_.message(
          expected.name,
          "it matched only when it was read again; a worker, the memory or the disk is unreliable");
    }
    record(second, manifests, second.is_equal() && !was_computed);
  }

  void record(const Comparison& result, ManifestSource& manifests, bool was_guess_wrong) {
    printer_.add(result.expected(), result);
    manifests.learn(
        result.is_equal() ? std::span(result.matches()) : std::span<const std::string_view>(),
        was_guess_wrong);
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
    unlisted.for_each_unlisted([&](const Walk::Item& item) {
      if (const auto* failure = std::get_if<Failure>(&item)) return printer_.add(*failure);
      const File& file = std::get<File>(item);
      if (hooks_.is_own_output(file, root_) ||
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
  // For the file whose results are arriving.
  Expectation expected_;
  std::optional<Comparison> comparison_;
};

}  // namespace

Outcome check_manifests(const Settings& settings, const Hooks& hooks, Output& output, Log& log) {
  return Checker(settings, hooks, output, log).run();
}

}  // namespace dragon::check
