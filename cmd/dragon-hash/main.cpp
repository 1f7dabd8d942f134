#include <fmt/ranges.h>
#include <unistd.h>

#include "base/error.h"
#include "base/timeouts.h"
#include "cli/progress.h"
#include "cli/stats.h"
#include "cli/tool.h"
#include "engine/journal.h"
#include "engine/sources/stream_source.h"
#include "formats/manifest/listing_writer.h"
#include "formats/manifest/manifest_name.h"
#include "formats/manifest/manifest_update.h"
#include "formats/manifest/manifest_writer.h"
#include "options.h"

namespace dragon {
namespace {

// Empty if it is not a file.
std::string path_of_standard_output() {
  const std::string path = absolute_path_of(Descriptor(::dup(STDOUT_FILENO)));
  return path.starts_with('/') ? path : "";
}

// Opens every output first, so that a bad path fails before hours of hashing, not after.
class HashRun {
 public:
  HashRun(const HashSettings& settings, Log& log)
      : settings_(settings),
        log_(log),
        output_(settings.output, Output::Partial::possible),
        display_(log, settings.progress) {
    if (settings.stats) stats_.emplace(*settings.stats);
    if (stats_ && stats_->clashes_with(output_))
      throw UsageError("--stats " + *settings.stats, "the digests go to the same file");
    refuse_overwriting_inputs();
    if (settings.resume) {
      progress_file_.emplace(*settings.resume,
                             Database::Schema{Database::Kind::resume, 1, Journal::kSchema},
                             Database::Access::create);
      journal_.emplace(*progress_file_, 0);
    }
    display_.clear_before_writing_to(output_);
  }

  ExitCode run() {
    const Outcome outcome = settings_.check            ? check()
                            : settings_.merge          ? merge()
                            : settings_.updates_output ? update()
                                                       : hash();
    display_.finish();
    output_.flush();
    if (stats_) stats_->commit(stats_json(outcome, settings_.workers));
    if (outcome.failures == 0 || settings_.check) {
      if (!is_output_needless_) output_.commit();
    } else if (const std::optional<std::string> partial = output_.keep_partial()) {
      log_.message(settings_.output,
                   "not replaced, since some files failed; the rest are in " + *partial);
    }
    // If the --resume file stayed, rerunning the command would reuse every result and read nothing.
    if (progress_file_) progress_file_->remove();
    return outcome.failures == 0 ? ExitCode::success : ExitCode::some_files_failed;
  }

 private:
  void refuse_overwriting_inputs() const {
    std::vector<std::string> inputs =
        settings_.check ? settings_.check->manifests : std::vector<std::string>();
    if (settings_.resume) inputs.push_back(*settings_.resume);
    if (settings_.split && settings_.split->files_from)
      inputs.push_back(*settings_.split->files_from);
    refuse_to_overwrite(inputs, settings_.output);
    if (settings_.stats) refuse_to_overwrite(inputs, *settings_.stats);
  }

  Outcome check() {
    return check::check_manifests(*settings_.check,
                                  {journal(), [this](const Progress& progress) { tick(progress); },
                                   std::bind_front(&HashRun::is_own_output, this)},
                                  output_, log_);
  }

  Outcome merge() { return {.failures = merge_manifests(*settings_.merge, output_, log_)}; }

  Outcome update() {
    SplitSettings split = settings_.split.value();
    ManifestUpdate existing(
        settings_.output, settings_.style.null_terminated, split.directory,
        settings_.has_chosen_algorithms ? settings_.recipe->specs : std::vector<DigestSpec>(),
        log_);
    const RecipePtr recipe =
        existing.recipe() ? std::make_shared<const Recipe>(*existing.recipe()) : settings_.recipe;
    existing.copy_to(output_);
    split.skip = [&](const File& file, const Root& /*root*/) { return !existing.claim(file.path); };
    ManifestWriter manifest(recipe, existing.is_new() ? settings_.style : existing.style(),
                            output_);
    Outcome outcome = hash_into(manifest, recipe, std::move(split));
    existing.require_unchanged();
    is_output_needless_ = !existing.is_new() && outcome.files == 0;
    return outcome;
  }

  // As when BLAKE3, the default, goes into SHA256SUMS.
  void warn_of_misleading_name() {
    const std::string path = settings_.output != "-" ? settings_.output : path_of_standard_output();
    const std::vector<std::string> named = algorithms_named_by(path.substr(path.rfind('/') + 1));
    const std::vector<DigestSpec>& specs = settings_.recipe->specs;
    const auto is_named = [&](const DigestSpec& spec) {
      return std::ranges::count(named, spec.info().name) != 0;
    };
    if (!named.empty() && std::ranges::none_of(specs, is_named))
      log_.message(
          path,
          fmt::format("its name says {0}, but the digests are {1}; give -a {0} if that was meant",
                      named.front(), name_of(specs.front())));
  }

  Outcome hash() {
    warn_of_misleading_name();
    Style style = settings_.style;
    style.terminal = output_.is_terminal();
    if (!settings_.recipe->lists_chunks()) {
      ManifestWriter manifest(settings_.recipe, style, output_);
      return hash_into(manifest, settings_.recipe, settings_.split);
    }
    ListingWriter listing(settings_.recipe->specs[0], style, output_, settings_.workers.threads);
    Outcome outcome = hash_into(listing, settings_.recipe, settings_.split);
    listing.finish();
    return outcome;
  }

  Outcome hash_into(ResultSink& sink, const RecipePtr& recipe, std::optional<SplitSettings> split) {
    const std::unique_ptr<Source> source = open_source(std::move(split));
    Outcome outcome = run_job({.source = *source,
                               .sink = std::ref(sink),
                               .recipe = recipe,
                               .skip = std::bind_front(&HashRun::is_own_output, this),
                               .on_tick = [this](const Progress& progress) { tick(progress); },
                               .wants_total = display_.is_on(),
                               .journal = journal()},
                              settings_.workers, log_, settings_.relocated_to);
    outcome.refuse_if_only_outputs();
    return outcome;
  }

  std::unique_ptr<Source> open_source(std::optional<SplitSettings> split) const {
    if (split) {
      split->walk.threads = settings_.workers.walk_threads();
      return std::make_unique<FileSource>(std::move(*split));
    }
    if (::isatty(STDIN_FILENO) == 1)
      throw UsageError("standard input",
                       "it is a terminal; give a PATH, pipe dragon-split into it, or see --help");
    return std::make_unique<StreamSource>(STDIN_FILENO);
  }

  Journal* journal() { return journal_ ? &*journal_ : nullptr; }

  bool is_own_output(const File& file, const Root& root) const {
    return output_.is(file, root) || (stats_ && stats_->is(file, root)) ||
           (progress_file_ && progress_file_->is(file, root));
  }

  void tick(const Progress& progress) {
    if (progress_file_ && Clock::now() >= next_commit_) {
      progress_file_->commit();
      next_commit_ = Clock::now() + timeouts().commit;
    }
    output_.flush();
    display_.update(progress);
  }

  const HashSettings& settings_;
  Log& log_;
  Output output_;
  bool is_output_needless_ = false;  // It would be the same as the file that it replaces.
  std::optional<Output> stats_;
  std::optional<Database> progress_file_;
  std::optional<Journal> journal_;
  Clock::time_point next_commit_;
  ProgressDisplay display_;
};

}  // namespace
}  // namespace dragon

int main(int argc, char** argv) {
  return dragon::run_tool("dragon-hash", [&](dragon::Log& log) {
    const std::optional<dragon::HashSettings> settings = dragon::parse_hash_options(argc, argv);
    return settings ? dragon::HashRun(*settings, log).run() : dragon::ExitCode::success;
  });
}
