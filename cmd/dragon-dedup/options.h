// dragon-dedup's command line, checked and with its defaults filled in.
#pragma once

#include "cli/progress.h"
#include "tools/dedup/settings.h"

namespace dragon {

struct DedupOptions {
  dedup::Settings dedup;
  bool is_json = false;
  bool is_verbose = false;
  std::optional<std::string> stats;
  ProgressStyle progress;
};

// Returns nullopt after --help or --version.
std::optional<DedupOptions> parse_dedup_options(int argc, const char* const* argv);

}  // namespace dragon
