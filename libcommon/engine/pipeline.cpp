#include "engine/pipeline.h"

#include <algorithm>
#include <bit>

#include "base/error.h"
#include "base/host.h"
#include "base/limits.h"
#include "base/machine.h"
#include "base/random.h"
#include "base/timeouts.h"
#include "engine/assemble/assembler.h"
#include "engine/plan/planner.h"
#include "engine/source_thread.h"
#include "engine/worker_pool.h"

namespace dragon {
namespace {

std::shared_ptr<Storage> storage_for(const Job& job) {
  const StorageSettings settings{.readers = job.workers.readers,
                                 .relocated = job.relocated_to.has_value(),
                                 .rate = job.workers.rate,
                                 .is_direct = job.workers.is_direct,
                                 .reads_holes = job.workers.reads_holes};
  const std::string& directory = job.source.header().directory;
  Root root = job.relocated_to                   ? Root(*job.relocated_to, Root::Absolute::beneath)
              : directory == current_directory() ? Root()
                                                 : Root(directory, Root::Absolute::as_they_are);
  if (job.relocated_to && root.error()) throw UsageError("-C", root.error()->text());
  return std::make_shared<Storage>(std::move(root), settings);
}

PlanSettings plan_settings_for(const Job& job, const MemoryPlan& memory, const CpuSettings& cpu) {
  constexpr unsigned kUsualThreads = 8;
  // A journal is of use only while files are cut in the same places, whatever the machine.
  const u64 parallelism =
      (job.journal != nullptr ? kUsualThreads : cpu.threads) * lanes_for(*job.recipe, cpu);
  // Carried bytes are best hashed while they are still in the cache, and all cores want a task.
  const u64 share = std::bit_floor(memory.inline_bytes / (8 * parallelism));
  // At a low rate, a task should still be done in about a second.
  const u64 block_bytes = job.workers.rate == 0 ? kEndless
                                                : std::max(std::bit_floor(job.workers.rate / 32),
                                                           limits::kBlockBytesMin);
  return {std::min(block_bytes, job.source.header().block_bytes),
          std::max(share, limits::kTaskBytesMin), parallelism, job.workers.has_servers()};
}

// Counts and logs what passes on its way to the job's report.
class Tally final : public ResultSink {
 public:
  Tally(const Job& job, Log& log, Outcome& outcome)
      : job_(job), report_(job.report), log_(log), outcome_(outcome) {}

  void chunks(const File& file, const ChunkRun& run) override { report_.chunks(file, run); }
  void file_done(const File& file, const FileDigests& digests) override {
    ++outcome_.files;
    outcome_.bytes += digests.size;
    if (job_.journal != nullptr) job_.journal->record(file, *job_.recipe, digests);
    report_.file_done(file, digests);
  }
  void file_failed(const File& file, const InputError& error) override {
    ++outcome_.failures;
    if (job_.logs_failures) log_.message(file.path, error.text());
    report_.file_failed(file, error);
  }

 private:
  const Job& job_;
  ResultSink& report_;
  Log& log_;
  Outcome& outcome_;
};

class Pipeline {
 public:
  Pipeline(const Job& job, Log& log)
      : job_(job),
        memory_(job.workers.memory_bytes),
        is_foreign_(!job.relocated_to &&
                    !is_this_machine(job.source.header().host, job.source.header().machine_id)),
        storage_(storage_for(job)),
        opener_(storage_->root()),
        workers_(job.workers, algorithms_of(*job.recipe), storage_, inbox_),
        dispatcher_(job.workers, Dispatcher::Term::run, random_number(), log),
        planner_(job.recipe, plan_settings_for(job, memory_, workers_.cpu())),
        tally_(job, log, outcome_),
        assembler_(job.recipe, tally_, job.relocated_to ? 0 : memory_.link_cache_bytes),
        source_thread_(job.source, *inbox_) {}
  Pipeline(const Pipeline&) = delete;
  Pipeline& operator=(const Pipeline&) = delete;
  ~Pipeline() { storage_->stop_throttling(); }

  Outcome run() {
    Clock::time_point next_tick = start_ + limits::kTick;
    while (!input_ended_ || !assembler_.empty() || !dispatcher_.ready()) {
      do {
        plan();
      } while (
          dispatcher_.dispatch(Clock::now(), assembler_.bytes_total() - assembler_.bytes_done()));
      grant_credits();
      handle_events(std::exchange(has_recalled_, false)
                        ? Clock::now()
                        : std::min(next_tick, dispatcher_.next_review()));
      report();
      serve_requests();
      if (Clock::now() >= next_tick) {
        tick();
        next_tick = Clock::now() + limits::kTick;
      }
    }
    const Clock::time_point earliest_end = start_ + timeouts().absent_workers;
    while (dispatcher_.expects_workers() && Clock::now() < earliest_end)
      handle_events(earliest_end);
    tick();
    if (input_error_) std::rethrow_exception(input_error_);
    outcome_.retries += dispatcher_.retries();
    outcome_.elapsed = Clock::now() - start_;
    outcome_.workers = dispatcher_.stats();
    std::erase_if(outcome_.workers, [](const WorkerStats& worker) {
      return worker.role == Role::reserve && worker.tasks == 0;
    });
    outcome_.disks = storage_->disks();
    return outcome_;
  }

 private:
  // The file whose extents are arriving.
  struct Arriving {
    std::optional<FileId> id;  // Nothing if it is being passed over.
  };

  void plan() {
    if (dispatcher_.wants_tasks() && job_.journal == nullptr)
      planner_.cut_for_servers(dispatcher_.leans_on_servers());
    // What is recalled must be reported before more is, or it would pile up.
    while (dispatcher_.wants_tasks() && !has_recalled_) {
      const std::vector<TaskPtr> tasks = planner_.plan(assembler_.plan_limit(memory_.result_bytes));
      if (tasks.empty()) return;
      if (!first_planned_) first_planned_ = Clock::now();
      const bool is_long_job = Clock::now() - *first_planned_ >= timeouts().gpu_start_delay;
      for (const TaskPtr& task : tasks) {
        if (recall(*task)) continue;
        // No GPU takes long messages, so a job of nothing else never starts one.
        if (is_long_job && !task->requirements.long_messages) workers_.start_gpus_once();
        dispatcher_.add_task(task);
      }
    }
  }

  // A stream may have been made long ago, so its word that a file is unchanged is not enough.
  bool is_as_listed(const File& listed) {
    const std::optional<File> now = as_it_is_now(listed);
    return now && (job_.relocated_to ? now->identity.size == listed.identity.size &&
                                           now->identity.modified == listed.identity.modified
                                     : now->identity == listed.identity);
  }

  bool recall(const Task& task) {
    std::optional<TaskResult> result =
        job_.journal != nullptr ? job_.journal->recall(task) : std::nullopt;
    if (!result || !std::ranges::all_of(task.spans,
                                        [&](const Span& span) { return is_as_listed(*span.file); }))
      return false;
    accept(task, std::move(*result));
    return has_recalled_ = true;
  }

  void accept(const Task& task, TaskResult result) {
    for (size_t i = 0; i < task.spans.size(); ++i) {
      planner_.complete(task.spans[i], result.spans[i]);
      assembler_.accept(task.spans[i], std::move(result.spans[i]));
    }
  }

  void handle_events(Clock::time_point deadline) {
    for (event::Event& event : inbox_->take_all(deadline))
      std::visit([&](auto& kind) { handle(kind); }, event);
  }

  void grant_credits() {
    const bool has_room = job_.source.bytes_in_use() < memory_.inline_bytes &&
                          assembler_.record_bytes() < memory_.record_bytes;
    // With nothing to do, only more input can free what is held, whatever the budget says.
    const size_t wanted = has_room                                    ? limits::kSourceCredits
                          : dispatcher_.idle() && dispatcher_.ready() ? 1
                                                                      : 0;
    if (input_ended_ || wanted <= credits_out_) return;
    source_thread_.grant(wanted - credits_out_);
    credits_out_ = wanted;
  }

  void handle(event::Block& event) {
    --credits_out_;
    for (Entry& entry : event.block.entries) std::visit([&](auto& kind) { admit(kind); }, entry);
  }

  // A file by reference is planned whole from its first extent, so the others add nothing.
  void admit(Extent& extent) {
    if (!extent.inline_data && is_foreign_) {
      throw StreamError("standard input",
                        "the stream refers to files on " + job_.source.header().host +
                            "; make it with --inline, or say with -C where they are here");
    }
    if (extent.offset == 0) {
      arriving_.emplace();
      if (!std::exchange(skip_next_file_, false) && !is_skipped(*extent.file)) {
        if (!extent.inline_data) check_link(extent.file);
        const auto [id, needs_reading] =
            assembler_.open(extent.file, extent.inline_data.has_value());
        const auto known = needs_reading && !extent.inline_data && job_.journal != nullptr
                               ? job_.journal->recall(*extent.file, *job_.recipe)
                               : std::nullopt;
        if (known && is_as_listed(*extent.file)) {
          assembler_.complete(id, *known);
        } else if (needs_reading) {
          planner_.add({id, 0}, std::move(extent.file), extent.inline_data.has_value());
        }
        if (extent.inline_data) arriving_->id = id;
      }
    }
    if (arriving_->id) planner_.supply(*arriving_->id, *extent.inline_data, extent.last);
    if (extent.last) arriving_.reset();
  }

  std::optional<File> as_it_is_now(const File& listed) {
    try {
      return opener_.examine_again(listed);
    } catch (const InputError&) {
      return {};
    }
  }

  bool is_skipped(const File& listed) {
    if (!job_.skip || is_foreign_ || !job_.skip(listed, storage_->root())) return false;
    if (listed.operand_bytes == listed.path.size() && listed.identity.size != 0)
      outcome_.skipped_operand = listed.path;
    return true;
  }

  // A further name of a file is never opened, so this is where it is seen to have changed.
  void check_link(FilePtr& listed) {
    if (!assembler_.has_seen(*listed)) return;
    const std::optional<File> now = as_it_is_now(*listed);
    if (now && now->identity == listed->identity && now->handle == listed->handle) return;
    File alone = *listed;
    alone.links = 1;
    listed = std::make_shared<const File>(std::move(alone));
  }

  void admit(Failure& failure) {
    const std::optional<Arriving> arriving = std::exchange(arriving_, {});
    const bool was_skipped = std::exchange(skip_next_file_, false) || (arriving && !arriving->id);
    if (was_skipped) {
      skip_next_file_ = failure.tried_again;
    } else if (!arriving) {
      const auto file = std::make_shared<const File>(File{.path = std::move(failure.path)});
      assembler_.fail(assembler_.open(file, false).file, std::move(failure.error));
    } else if (failure.tried_again && assembler_.withdraw(*arriving->id)) {
      ++outcome_.retries;
    } else {
      assembler_.fail(*arriving->id, std::move(failure.error));
      skip_next_file_ = failure.tried_again;
    }
  }

  void handle(event::InputEnded& event) {
    input_ended_ = true;
    input_error_ = event.error;
    if (arriving_ && arriving_->id)
      assembler_.fail(*arriving_->id, {InputError::Kind::input_ended});
  }

  void handle(WorkerEvent& event) {
    if (!dispatcher_.ready()) outcome_.startup = Clock::now() - start_;
    if (std::optional<Dispatcher::Answer> answer =
            dispatcher_.handle(std::move(event), Clock::now())) {
      if (job_.journal != nullptr)
        job_.journal->record(*answer->task, answer->result, dispatcher_.name_of(answer->worker));
      accept(*answer->task, std::move(answer->result));
    }
    for (const Scheduler::Abandoned& abandoned : dispatcher_.take_abandoned()) {
      const WorkerStats worker = dispatcher_.stats().at(abandoned.worker);
      throw WorkerError(worker.info.name,
                        worker.last_error + "; a block of " +
                            abandoned.task->spans.front().file->path +
                            " has had all its tries, so the output is incomplete");
    }
  }

  void serve_requests() {
    for (auto requests = assembler_.take_requests(); !requests.empty();
         requests = assembler_.take_requests()) {
      for (const Assembler::Request& request : requests)
        std::visit([&](const auto& kind) { serve(kind); }, request);
      report();
    }
  }

  void report() {
    if (!dispatcher_.ready()) return;
    const Clock::time_point start = Clock::now();
    assembler_.report();
    time_reporting_ += Clock::now() - start;
  }

  void serve(const Rescan& rescan) { planner_.rescan(rescan); }
  void serve(const Assembler::Consumed& consumed) {
    planner_.release(consumed.file, consumed.offset);
  }
  void serve(const Assembler::Closed& closed) { planner_.drop(closed.file); }

  void serve(const Assembler::Reread& reread) {
    ++outcome_.retries;
    try {
      const auto fresh = std::make_shared<const File>(opener_.examine_again(*reread.listed));
      planner_.add(assembler_.restart(reread.file, fresh), fresh, false);
    } catch (InputError& error) {
      assembler_.fail(reread.file, std::move(error));
    }
  }

  void tick() {
    if (!job_.on_tick) return;
    const Clock::time_point now = Clock::now();
    const Source::Forecast forecast = job_.source.forecast();
    const std::vector<WorkerStats> workers = dispatcher_.stats();
    job_.on_tick({assembler_.bytes_done(), assembler_.bytes_total() + forecast.bytes_ahead,
                  input_ended_ || forecast.complete, outcome_.files + outcome_.failures,
                  diagnose(sample_load(now), workers), workers, dispatcher_.absent()});
    time_reporting_ += Clock::now() - now;
  }

  LoadSample sample_load(Clock::time_point now) {
    const Seconds passed = now - std::exchange(last_look_, now);
    const Seconds time_used = process_time();
    const unsigned threads = workers_.cpu().threads;
    return {.reporting = std::exchange(time_reporting_, {}) / passed,
            .computing = (time_used - std::exchange(time_used_, time_used)) / passed /
                         std::min(threads, usable_processors()),
            .is_reading = storage_->is_being_read(),
            .has_rate = job_.workers.rate != 0,
            .awaits_input = !input_ended_ && credits_out_ != 0,
            .threads = threads};
  }

  const Job& job_;
  Clock::time_point start_ = Clock::now();
  MemoryPlan memory_;
  bool is_foreign_;
  Outcome outcome_;
  std::shared_ptr<event::Inbox> inbox_ = std::make_shared<event::Inbox>();
  std::shared_ptr<Storage> storage_;
  Opener opener_;
  WorkerPool workers_;
  Dispatcher dispatcher_;
  Planner planner_;
  Tally tally_;
  Assembler assembler_;

  std::optional<Clock::time_point> first_planned_;
  bool has_recalled_ = false;
  size_t credits_out_ = 0;
  std::optional<Arriving> arriving_;
  bool skip_next_file_ = false;  // It is a second try at one that has been reported already.
  bool input_ended_ = false;
  std::exception_ptr input_error_;
  Clock::time_point last_look_ = start_;
  Seconds time_used_ = process_time();
  Seconds time_reporting_{};
  SourceThread source_thread_;
};

}  // namespace

void Outcome::add(const Outcome& other) {
  files += other.files;
  bytes += other.bytes;
  failures += other.failures;
  retries += other.retries;
  elapsed += other.elapsed;
  startup += other.startup;
  for (const WorkerStats& worker : other.workers) {
    const auto same = std::ranges::find(workers, worker.info.name,
                                        [](const WorkerStats& known) { return known.info.name; });
    WorkerStats& sum =
        same != workers.end() ? *same : workers.emplace_back(WorkerStats{worker.info});
    sum.tasks += worker.tasks;
    sum.bytes += worker.bytes;
    sum.bytes_sent += worker.bytes_sent;
    sum.errors += worker.errors;
  }
  for (const Storage::DiskSummary& disk : other.disks) {
    if (std::ranges::count(disks, disk.device, &Storage::DiskSummary::device) == 0)
      disks.push_back(disk);
  }
}

void Outcome::refuse_if_only_outputs() const {
  if (skipped_operand && files == 0)
    throw UsageError(*skipped_operand, "the only input is the output itself");
}

Outcome run_pipeline(const Job& job, Log& log) {
  try {
    return Pipeline(job, log).run();
  } catch (const WrongResultsError& error) {
    if (job.journal != nullptr) job.journal->void_results_of(error.subject());
    throw;
  }
}

}  // namespace dragon
