#include <fmt/core.h>

#include <algorithm>

#include "base/error.h"
#include "cli/stats.h"
#include "cli/tool.h"
#include "options.h"
#include "tools/analyze/formats.h"

namespace dragon {
namespace {

// Opens every output first, so that a bad path fails before hours of hashing, not after.
class AnalyzeRun {
 public:
  AnalyzeRun(AnalyzeSettings settings, Log& log)
      : settings_(std::move(settings)),
        log_(log),
        report_(outputs_.emplace_back("-")),
        index_(open("--save", settings_.save, Output::Partial::possible)),
        plot_(open("--plot", settings_.plot)),
        stats_(open("--stats", settings_.stats)) {
    refuse_overwriting_inputs();
  }

  ExitCode run() {
    const WorkerSettings workers = settings_.analysis.workers;
    ProgressDisplay display(log_, settings_.progress);
    analyze::Analysis analysis(
        std::move(settings_.analysis),
        {[&](const Progress& progress) { display.update(progress, ratio_text(analysis)); },
         std::bind_front(&AnalyzeRun::is_own_output, this), display.is_on()},
        log_);
    Outcome outcome;
    if (settings_.split) {
      outcome = analysis.read_files(*settings_.split, settings_.specs);
      outcome.refuse_if_only_outputs();
    } else {
      analysis.read_listing(settings_.null_terminated);
    }
    analyze::Findings findings = analysis.conclude();
    if (const analyze::Result* best = findings.best_to_reclaim();
        best != nullptr && !settings_.dedup_arguments.empty())
      findings.dedup_command =
          "dragon-dedup --chunks " + chunking_of(best->spec) + settings_.dedup_arguments;
    display.finish();

    // Commit the files before writing to stdout, where a closed pipe ends the process with SIGPIPE.
    const bool is_complete = findings.totals.failures == 0;
    if (index_ != nullptr) save(analysis, is_complete);
    if (plot_ != nullptr) plot_->commit(analyze::as_svg(findings));
    if (stats_ != nullptr) stats_->commit(stats_json(outcome, workers));
    (settings_.is_json ? analyze::write_json : analyze::write_text)(
        findings, analysis.identical_files(), report_);
    report_.commit();
    return is_complete ? ExitCode::success : ExitCode::some_files_failed;
  }

 private:
  static std::string ratio_text(const analyze::Analysis& analysis) {
    const std::optional<double> ratio = analysis.running_ratio();
    return ratio ? fmt::format("ratio {:.2f}", *ratio) : "";
  }

  Output* open(const std::string& option, const std::optional<std::string>& path,
               Output::Partial partial = Output::Partial::never) {
    if (!path) return nullptr;
    Output& output = outputs_.emplace_back(*path, partial);
    const auto clashes = [&](const Output& other) { return output.clashes_with(other); };
    if (*path == "-" || std::any_of(outputs_.begin(), outputs_.end() - 1, clashes))
      throw UsageError(option + " " + *path, "another output goes to the same file");
    return &output;
  }

  // --save may overwrite a saved index, even one that --against names.
  void refuse_overwriting_inputs() const {
    std::vector<std::string> inputs;
    if (settings_.split && settings_.split->files_from)
      inputs.push_back(*settings_.split->files_from);
    for (const analyze::SavedIndex& index : settings_.analysis.against)
      inputs.push_back(index.path());
    if (settings_.plot) refuse_to_overwrite(inputs, *settings_.plot);
    if (settings_.stats) refuse_to_overwrite(inputs, *settings_.stats);
    if (!settings_.save) return;
    analyze::refuse_to_replace_other_data(*settings_.save);
    analyze::refuse_to_replace_other_data(partial_name(*settings_.save));
  }

  bool is_own_output(const File& file, const Root& root) const {
    return std::ranges::any_of(outputs_,
                               [&](const Output& output) { return output.is(file, root); });
  }

  void save(analyze::Analysis& analysis, bool is_complete) {
    analysis.save(*index_);
    if (is_complete) return index_->commit();
    if (const std::optional<std::string> partial = index_->keep_partial())
      log_.message("--save", "some files failed, so the index of the rest is in " + *partial);
  }

  AnalyzeSettings settings_;
  Log& log_;
  std::deque<Output> outputs_;
  Output& report_;
  // Null unless they were asked for.
  Output* index_;
  Output* plot_;
  Output* stats_;
};

}  // namespace
}  // namespace dragon

int main(int argc, char** argv) {
  return dragon::run_tool("dragon-analyze", [&](dragon::Log& log) {
    std::optional<dragon::AnalyzeSettings> settings = dragon::parse_analyze_options(argc, argv);
    return settings ? dragon::AnalyzeRun(std::move(*settings), log).run()
                    : dragon::ExitCode::success;
  });
}
