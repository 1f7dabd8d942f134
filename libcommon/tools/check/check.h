// dragon-hash --check: verifies files against manifests, on all the workers at once.
#pragma once

#include "base/log.h"
#include "engine/run.h"
#include "io/output.h"
#include "io/walk.h"

namespace dragon::check {

struct Settings {
  // Whether the `count`th line of a manifest with some kind of flaw gets a message of its own.
  bool names_line(u64 count) const {
    constexpr u64 kLinesMax = 10;
    return !status_only && (count <= kLinesMax || warns_of_each_line);
  }

  std::vector<std::string> manifests;
  std::vector<DigestSpec> algorithms;  // The only ones for lines that name none. Empty for any.
  u64 part_bytes = 0;                  // As in DigestSpec.
  bool null_terminated = false;
  std::optional<std::string> directory;
  std::vector<std::string> complete;  // Directories in which every file must be listed,
  WalkSettings complete_walk;         // and what to leave out of them.
  bool quiet = false;
  bool status_only = false;
  bool strict = false;
  bool warns_of_each_line = false;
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
