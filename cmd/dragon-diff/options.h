// The command line of dragon-diff.
#pragma once

#include "cli/progress.h"
#include "tools/diff/settings.h"

namespace dragon {

struct DiffOptions {
  bool is_server = false;  // If so, nothing else is set.
  diff::Settings settings;
  bool prints_summary = false;
  ProgressStyle progress;
};

// Nullopt after --help or --version. Throws UsageError.
std::optional<DiffOptions> parse_diff_options(int argc, const char* const* argv);

// For --server: the peer's options, and this machine's configuration for all the others.
WorkerSettings workers_for(const diff::ReadingOptions& options);

}  // namespace dragon
