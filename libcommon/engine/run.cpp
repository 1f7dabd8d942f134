#include "engine/run.h"

#include "base/check.h"
#include "base/error.h"
#include "base/machine.h"
#include "engine/source_thread.h"

namespace dragon {
namespace {

// Measures where the time goes between two ticks.
class LoadMeter {
 public:
  explicit LoadMeter(const Engine& engine) : engine_(engine) {}

  LoadSample sample(const JobStatus& status) {
    const Clock::time_point now = Clock::now();
    const Seconds passed = now - std::exchange(last_sample_, now);
    const Seconds used = process_time();
    const Seconds waited = status.sink_idle;
    const unsigned threads = engine_.cpu().threads;
    return {.sink_busy = 1 - (waited - std::exchange(waited_, waited)) / passed,
            .computing = (used - std::exchange(used_, used)) / passed /
                         std::min(threads, usable_processors()),
            .is_reading = engine_.storage().is_being_read(),
            .has_rate = engine_.settings().rate != 0,
            .awaits_input = status.awaits_input,
            .threads = threads};
  }

 private:
  const Engine& engine_;
  Clock::time_point last_sample_ = Clock::now();
  Seconds used_ = process_time();
  Seconds waited_{};
};

}  // namespace

void Outcome::refuse_if_only_outputs() const {
  if (skipped_operand && files == 0)
    throw UsageError(*skipped_operand, "the only input is the output itself");
}

std::shared_ptr<Storage> storage_for(const StreamHeader& source, const WorkerSettings& workers,
                                     const std::optional<std::string>& relocated_to) {
  Root root = relocated_to ? Root(*relocated_to, Root::Absolute::beneath)
              : source.directory == current_directory()
                  ? Root()
                  : Root(source.directory, Root::Absolute::as_they_are);
  if (relocated_to && root.error()) throw UsageError("-C", root.error()->text());
  return std::make_shared<Storage>(std::move(root),
                                   StorageSettings{.readers = workers.readers,
                                                   .relocated = relocated_to.has_value(),
                                                   .rate = workers.rate,
                                                   .is_direct = workers.is_direct});
}

Outcome run_job(Engine& engine, const Run& run) {
  const Clock::time_point start = Clock::now();
  Outcome outcome;
  const auto on_result = [&](const FileResult& result) {
    if (const FileDigests* digests = result.digests()) {
      ++outcome.files;
      outcome.bytes += digests->size;
    } else if (const InputError* error = result.error()) {
      ++outcome.failures;
      if (run.logs_failures) engine.log().message(result.submission.file->path, error->text());
    }
    run.sink(result);
  };
  DeviceJobs jobs(engine, {run.source.header().block_bytes, run.journal, run.is_recheck,
                           run.reads_past_errors, [&] { return run.source.bytes_in_use(); }});
  SourceThread source(run, engine.storage(), jobs);

  LoadMeter load(engine);
  bool is_stopped = false;
  const auto on_status = [&](const JobStatus& status) {
    const bool is_time_up = run.deadline && Clock::now() >= *run.deadline;
    if ((is_time_up || (run.should_stop && run.should_stop())) && !std::exchange(is_stopped, true))
      jobs.stop();
    if (!run.on_tick) return;
    run.on_tick({status.bytes_done, status.bytes_total, status.has_all_input,
                 outcome.files + outcome.failures,
                 diagnose(load.sample(status), status.pool.workers), status.pool, status.devices});
  };
  JobStatus status = jobs.deliver(run.on_arrival, on_result, on_status);
  outcome.was_stopped = is_stopped;
  on_status(status);
  if (!outcome.was_stopped) {
    const SourceThread::Summary summary = source.finish();
    CHECK(outcome.files + outcome.failures == summary.files);
    outcome.skipped_operand = summary.skipped_operand;
  }
  outcome.retries = status.files_reread + status.pool.retries;
  outcome.elapsed = Clock::now() - start;
  outcome.startup = status.startup;
  outcome.workers = std::move(status.pool.workers);
  std::erase_if(outcome.workers, [](const WorkerStats& worker) {
    return worker.role == Role::reserve && worker.tasks == 0;
  });
  outcome.devices = std::move(status.devices);
  return outcome;
}

Outcome run_job(const Run& run, const WorkerSettings& workers, Log& log,
                const std::optional<std::string>& relocated_to) {
  Engine engine(workers, algorithms_of(*run.recipe),
                storage_for(run.source.header(), workers, relocated_to), log);
  return run_job(engine, run);
}

void reverify(Engine& engine, SplitSettings file, const RecipePtr& recipe, ResultSink& sink,
              std::optional<Clock::time_point> deadline) {
  file.walk.files_only = file.walk.refuses_special_files = true;
  FileSource source(std::move(file));
  const Outcome outcome = run_job(engine, {.source = source,
                                           .sink = std::ref(sink),
                                           .recipe = recipe,
                                           .logs_failures = false,
                                           .is_recheck = true,
                                           .reads_past_errors = true,
                                           .deadline = deadline});
  if (deadline && outcome.files + outcome.failures == 0)
    return sink.file_failed({}, {InputError::Kind::cancelled});
  CHECK(outcome.files + outcome.failures == 1);
}

}  // namespace dragon
