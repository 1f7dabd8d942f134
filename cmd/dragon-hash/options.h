// dragon-hash's command line, checked and with its defaults filled in.
#pragma once

#include "cli/progress.h"
#include "engine/settings.h"
#include "engine/sources/file_source.h"
#include "formats/manifest/merge.h"
#include "formats/manifest/style.h"
#include "tools/check/check.h"

namespace dragon {

struct HashSettings {
  std::optional<SplitSettings> split;  // Unset when reading a stream from stdin.
  std::optional<check::Settings> check;
  std::optional<MergeSettings> merge;
  bool updates_output = false;  // For --update, whose manifest is `output`.
  bool has_chosen_algorithms = false;
  std::optional<std::string> relocated_to;
  std::optional<std::string> resume;
  RecipePtr recipe;
  WorkerSettings workers;
  Style style;
  std::string output = "-";
  std::optional<std::string> stats;
  ProgressStyle progress;
};

// Returns nullopt after --help or --version.
std::optional<HashSettings> parse_hash_options(int argc, const char* const* argv);

}  // namespace dragon
