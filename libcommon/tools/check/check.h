// dragon-hash --check: verifies files against manifests, on all the workers at once.
#pragma once

#include "base/log.h"
#include "engine/run.h"
#include "formats/manifest/expectations.h"
#include "io/output.h"
#include "io/walk.h"

namespace dragon::check {

struct Settings : ManifestSettings {
  std::vector<std::string> complete;  // Directories in which every file must be listed,
  WalkSettings complete_walk;         // and what to leave out of them.
  bool quiet = false;
  bool strict = false;
  bool ignores_missing = false;
  WorkerSettings workers;
};

// What the caller adds to the job.
struct Hooks {
  Journal* journal = nullptr;
  std::function<void(const Progress&)> on_tick;
  FileFilter is_own_output;  // Files that --complete does not report as unlisted.
};

// Prints a line for each file. Everything that is wrong counts among the failures.
Outcome check_manifests(const Settings& settings, const Hooks& hooks, Output& output, Log& log);

}  // namespace dragon::check
