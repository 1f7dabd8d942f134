// What dragon-dedup is asked to do, and what it reports.
#pragma once

#include "engine/run.h"

namespace dragon::dedup {

struct Settings {
  SplitSettings split;
  WorkerSettings workers;
  u64 chunk_bytes = 0;  // 0 for whole files.
  u64 gain_bytes_min = 0;
  u64 index_bytes = 0;
  bool is_dry_run = false;
  std::optional<std::string> state{};
};

enum class Phase : u8 { listing, mapping, reading, sharing };

struct Hooks {
  std::function<void(Phase, const Progress&)> on_tick;
  FileFilter is_own_output;
  // May be empty. At the end, it is called for each file that was changed to share the blocks of
  // another, or that would be.
  std::function<void(const std::string& path, const std::string& source, u64 bytes)> on_shared;
};

struct Report {
  u64 reclaimed_bytes = 0;
  bool is_lower_bound = false;
  // In the spare copies whose blocks some other file used already, and which so had nothing to
  // free.
  u64 already_shared_bytes = 0;
  u64 files = 0;
  u64 shared_files = 0;
  u64 changed_files = 0;
  u64 failures = 0;
  std::vector<std::string> skipped_file_systems;
  // Those that cannot share, and that a dry run has counted as if they could.
  std::vector<std::string> assumed_file_systems;
  Outcome reading;
};

}  // namespace dragon::dedup
