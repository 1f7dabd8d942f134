#include <fmt/core.h>

#include "base/error.h"
#include "cli/stats.h"
#include "cli/tool.h"
#include "options.h"
#include "tools/dedup/dedup.h"
#include "tools/dedup/report_formats.h"

namespace dragon {
namespace {

// Each phase has its own total and rate, and so its own display.
class PhaseDisplay {
 public:
  PhaseDisplay(Log& log, const ProgressStyle& style) : log_(log), style_(style) {}

  void update(dedup::Phase phase, const Progress& progress) {
    constexpr std::array kNames{"listing", "mapping", "reading", "sharing"};
    if (!display_ || phase != phase_) display_.emplace(log_, style_);
    phase_ = phase;
    display_->update(progress, kNames.at(static_cast<size_t>(phase)));
  }
  void finish() { display_.reset(); }

 private:
  Log& log_;
  ProgressStyle style_;
  dedup::Phase phase_ = dedup::Phase::listing;
  std::optional<ProgressDisplay> display_;
};

std::unique_ptr<Output> open_stats(const DedupOptions& options, const Output& report) {
  if (!options.stats) return nullptr;
  for (const auto& input : {options.dedup.split.files_from, options.dedup.state}) {
    if (input) refuse_to_overwrite({*input}, *options.stats);
  }
  auto stats = std::make_unique<Output>(*options.stats);
  if (*options.stats == "-" || stats->clashes_with(report))
    throw UsageError("--stats " + *options.stats, "another output goes to the same file");
  return stats;
}

ExitCode run(const DedupOptions& options, Log& log) {
  const bool is_dry_run = options.dedup.is_dry_run;
  Output output("-");
  const std::unique_ptr<Output> stats = open_stats(options, output);
  PhaseDisplay display(log, options.progress);
  dedup::Hooks hooks{std::bind_front(&PhaseDisplay::update, &display),
                     [&](const File& file, const Root& root) {
                       return output.is(file, root) || (stats && stats->is(file, root));
                     }};
  if (options.is_verbose) {
    hooks.on_shared = [&](const std::string& path, const std::string& source, u64 bytes) {
      display.finish();
      output.write(fmt::format("{}\t{}\t{}\n", bytes, escape_all(path), escape_all(source)));
    };
  }
  const dedup::Report report = dedup::deduplicate(options.dedup, hooks, log);
  display.finish();
  if (stats) stats->commit(stats_json(report.reading, options.dedup.workers));
  output.commit(
      (options.is_json ? dedup::as_json_report : dedup::as_text_report)(report, is_dry_run));
  return !report.skipped_file_systems.empty() ? ExitCode::error
         : report.failures != 0               ? ExitCode::some_files_failed
                                              : ExitCode::success;
}

}  // namespace
}  // namespace dragon

int main(int argc, char** argv) {
  return dragon::run_tool("dragon-dedup", [&](dragon::Log& log) {
    const std::optional<dragon::DedupOptions> options = dragon::parse_dedup_options(argc, argv);
    return options ? dragon::run(*options, log) : dragon::ExitCode::success;
  });
}
