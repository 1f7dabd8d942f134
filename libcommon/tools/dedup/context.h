// What the phases of a run have in common. Belongs to one thread, apart from `storage`.
#pragma once

#include "io/file_systems.h"
#include "tools/dedup/catalogue.h"
#include "tools/dedup/settings.h"

namespace dragon::dedup {

constexpr const char* kCannotShare = "this file system cannot share data between files";

class Context {
 public:
  Context(const Settings& given_settings, const Hooks& given_hooks, Log& given_log);

  const FileSystem& file_system(size_t index) const { return file_systems.all().at(index); }
  // `bytes` rounded up to whole blocks.
  u64 in_blocks(u64 bytes, size_t file_system_index) const;
  // How many threads may wait for the storage that a file is on.
  unsigned threads_for(const File& file) const;

  void report_failure(const std::string& path, const std::string& cause);
  // These drop a candidate, and report it if it still was one. A file that has changed or gone is
  // only counted.
  void fail(FileNumber file, const std::string& cause);
  void fail(FileNumber file, const InputError& error);
  // Reports a file system that is left out of the run.
  void skip_file_system(size_t index, const std::string& cause);

  // Calls Hooks::on_tick, unless that was done a moment ago.
  void show_progress(Phase phase, const Progress& progress);

  const Settings& settings;
  const Hooks& hooks;
  Log& log;
  std::shared_ptr<Storage> storage;
  FileSystems file_systems;
  Catalogue catalogue;
  Database& database = catalogue.database();
  Report report;

 private:
  Clock::time_point next_tick_ = Clock::now();
};

}  // namespace dragon::dedup
