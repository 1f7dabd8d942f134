// The one loop that joins the stages: source -> plan -> schedule -> workers -> assemble -> report.
// Every tool that hashes calls it.
#pragma once

#include <functional>

#include "engine/bottleneck.h"
#include "engine/journal.h"
#include "engine/sources/source.h"
#include "io/storage.h"
#include "model/result_sink.h"

namespace dragon {

struct Progress {
  u64 bytes_done = 0;
  u64 bytes_total = 0;  // So far as it is known.
  bool total_is_final = false;
  u64 files_done = 0;
  std::optional<Bottleneck> bottleneck{};
  std::vector<WorkerStats> workers{};
  std::map<std::string, std::string> absent{};  // See Dispatcher::absent().
};

struct Job {
  Source& source;
  ResultSink& report;
  RecipePtr recipe;
  WorkerSettings workers;
  // Where the source's references are to be found, if not where it says.
  std::optional<std::string> relocated_to{};
  // Files to leave out without a word. May be empty.
  FileFilter skip{};
  // Called about every limits::kTick, and at the end. May be empty.
  std::function<void(const Progress&)> on_tick{};
  bool logs_failures = true;
  Journal* journal = nullptr;
};

struct Outcome {
  // For a job that takes several runs.
  void add(const Outcome& other);
  // To replace the only input by a report on nothing cannot be what was meant. Throws UsageError.
  void refuse_if_only_outputs() const;

  u64 files = 0;  // With a digest.
  u64 bytes = 0;  // In those files.
  u64 failures = 0;
  // A file, not empty, that was named as an operand, yet left out by Job::skip.
  std::optional<std::string> skipped_operand;
  // Tasks that were given out again, and files that were read again.
  u64 retries = 0;
  Seconds elapsed{};
  Seconds startup{};  // The part of that spent waiting for workers that were asked for.
  std::vector<WorkerStats> workers;
  std::vector<Storage::DiskSummary> disks;
};

// Runs on the calling thread, which is also the one that calls the report.
// Throws Error if the run cannot be finished; if the source broke off, only after reporting all
// that came before.
Outcome run_pipeline(const Job& job, Log& log);

}  // namespace dragon
