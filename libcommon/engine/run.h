// Runs a job from a Source into a sink, which is all that most tools need of an Engine.
#pragma once

#include "base/timeouts.h"
#include "engine/bottleneck.h"
#include "engine/device_jobs.h"
#include "engine/sources/file_source.h"

namespace dragon {

struct Progress {
  u64 bytes_done = 0;
  u64 bytes_total = 0;  // So far as it is known.
  bool total_is_final = false;
  u64 files_done = 0;
  std::optional<Bottleneck> bottleneck{};
  PoolStatus pool{};
  std::vector<DeviceStats> devices{};
};

struct Run {
  Source& source;
  std::function<void(const FileResult&)> sink;
  RecipePtr recipe;
  // The next three may be empty. The source's thread calls the first two, for each file in order.
  FileFilter skip{};                               // Files to skip silently.
  std::function<RecipePtr()> next_recipe{};        // For files that do not all have `recipe`.
  std::function<void(const Progress&)> on_tick{};  // About every kTick, and at the end.
  // May be empty. The sink's thread calls it as soon as a result comes, which on a later device may
  // be hours before its turn. What it leaves in the result goes on to the sink.
  std::function<void(FileResult&)> on_arrival{};
  bool logs_failures = true;
  // Whether the source is read as far ahead as possible, so that Progress has the total early.
  bool wants_total = false;
  Journal* journal = nullptr;
  bool is_recheck = false;         // See Task::is_recheck.
  bool reads_past_errors = false;  // See Job::Options.
  // At this time the job is stopped: see event::JobStopped. The rest of the source is left unread.
  std::optional<Clock::time_point> deadline{};
  // May be empty. It is asked about every kTick, and true has the effect of the deadline.
  std::function<bool()> should_stop{};
};

struct Outcome {
  // Throws UsageError if the only input was the output file, which an empty output would replace.
  void refuse_if_only_outputs() const;

  u64 files = 0;  // With a digest.
  u64 bytes = 0;  // In those files.
  u64 failures = 0;
  // A file, not empty, that was named as an operand, yet left out by Run::skip.
  std::optional<std::string> skipped_operand;
  // Tasks that were given out again, and files that were read again.
  u64 retries = 0;
  bool was_stopped = false;
  Seconds elapsed{};
  Seconds startup{};  // The part of `elapsed` spent waiting for workers named by --use.
  std::vector<WorkerStats> workers;
  std::vector<DeviceStats> devices;
};

// The storage from which a source's files are read. With `relocated_to`, they are looked for in
// that directory, and not where the source says. Throws UsageError if it cannot be opened.
std::shared_ptr<Storage> storage_for(const StreamHeader& source, const WorkerSettings& workers,
                                     const std::optional<std::string>& relocated_to = {});

// The source is read on a new thread, and the sink runs on the calling one. Throws Error if the run
// cannot be finished. If the source fails, the sink first gets all the files before the failure.
Outcome run_job(Engine& engine, const Run& run);

// The same, with a temporary Engine, for a tool that runs only one job.
Outcome run_job(const Run& run, const WorkerSettings& workers, Log& log,
                const std::optional<std::string>& relocated_to = {});

// Re-reads a file to confirm a mismatch before it is reported. `file` must have exactly one
// operand. The sink of another job may call this.
void reverify(Engine& engine, SplitSettings file, const RecipePtr& recipe, ResultSink& sink,
              std::optional<Clock::time_point> deadline = {});

}  // namespace dragon
