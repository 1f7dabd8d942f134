// dragon-analyze's command line, checked and with its defaults filled in.
#pragma once

#include "cli/progress.h"
#include "tools/analyze/analysis.h"

namespace dragon {

struct AnalyzeSettings {
  analyze::Analysis::Settings analysis;
  std::optional<SplitSettings> split;  // Unset when reading a listing from stdin.
  std::vector<DigestSpec> specs;
  bool null_terminated = false;
  bool is_json = false;
  std::optional<std::string> plot;
  std::optional<std::string> save;
  std::optional<std::string> stats;
  ProgressStyle progress;
  // What gives dragon-dedup the same files, quoted for a shell. Empty if nothing would.
  std::string dedup_arguments;
};

// Returns nullopt after --help or --version. Opens and validates the --against indexes.
std::optional<AnalyzeSettings> parse_analyze_options(int argc, const char* const* argv);

}  // namespace dragon
