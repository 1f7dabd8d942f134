#include "engine/job.h"

#include <algorithm>
#include <bit>

#include "base/error.h"
#include "engine/plan/layout.h"

namespace dragon {
namespace {

JobSettings settings_for(const Engine& engine, const Job::Options& options) {
  const WorkerSettings& workers = engine.settings();
  MemoryPlan memory(workers.memory_bytes);
  if (engine.storage().settings().relocated) memory.link_cache_bytes = 0;

  u64 block_bytes = options.block_bytes;
  // Under a low --rate, shrink blocks so that a task still finishes in about a second.
  if (workers.rate != 0)
    block_bytes =
        std::clamp(std::bit_floor(workers.rate / 32), limits::kBlockBytesMin, block_bytes);
  // Journaled results match only if every run cuts files at the same offsets, on any machine.
  constexpr unsigned kThreadsForJournal = 8;
  const unsigned threads = options.journal != nullptr ? kThreadsForJournal : engine.cpu().threads;
  const bool has_servers = workers.has_servers() && !options.is_recheck;

  const auto plan = [=, cpu = engine.cpu()](const Recipe& recipe) {
    const u64 parallelism = threads * lanes_for(recipe, cpu);
    // Inline data is best hashed while it is in the processor's cache, and every core needs a task.
    const u64 share = std::bit_floor(memory.inline_bytes / (8 * parallelism));
    return PlanSettings{block_bytes, std::max(share, kTaskBytesMin), parallelism, has_servers};
  };
  return {plan, memory, options.journal != nullptr ? options.journal->policy() : JournalPolicy{},
          options.is_recheck};
}

}  // namespace

Job::Job(Engine& engine, const Options& options)
    : engine_(engine),
      journal_(options.journal),
      opener_(engine.storage().root()),
      id_(engine.open_job(settings_for(engine, options),
                          {&channel_, options.inline_bytes_in_use})) {}

void Job::flush() {
  if (batch_.empty()) return;
  ++batches_sent_;
  const size_t size = batch_.size();
  engine_.inbox_->send(event::Inputs{id_, std::exchange(batch_, {})});
  batch_.reserve(size);
}

JobStatus Job::deliver(const std::function<void(const FileResult&)>& on_result,
                       const std::function<void(const JobStatus&)>& on_status) try {
  for (Seconds idle{};;) {
    const Clock::time_point start = Clock::now();
    JobChannel::Contents contents = channel_.take();
    idle += Clock::now() - start;
    if (contents.status) contents.status->sink_idle = idle;
    for (Delivery& delivery : contents.deliveries) {
      if (journal_ != nullptr) use_journal(delivery);
      for (const FileResult& result : std::exchange(delivery.results, {})) {
        if (journal_ != nullptr && result.digests() != nullptr)
          journal_->record(*result.submission.file, *result.submission.recipe, *result.digests());
        on_result(result);
      }
      if (delivery.is_last) return std::move(contents.status).value();
      engine_.inbox_->send(event::Receipt{id_, delivery.bytes, std::move(delivery.lookups)});
    }
    if (contents.error) std::rethrow_exception(contents.error);
    if (contents.status) on_status(*contents.status);
  }
} catch (const WrongResultsError& error) {
  if (journal_ != nullptr) journal_->void_results_of(error.subject());
  throw;
}

void Job::use_journal(Delivery& delivery) {
  for (const auto& [task, result, worker] : std::exchange(delivery.journal_entries, {}))
    journal_->record(*task, result, worker);
  for (auto& [task, result] : delivery.lookups.tasks) {
    result = journal_->recall(*task);
    if (result && !std::ranges::all_of(task->spans,
                                       [&](const Span& span) { return is_as_listed(*span.file); }))
      result.reset();
  }
  for (auto& [id, file, recipe, result] : delivery.lookups.files) {
    result = journal_->recall(*file, *recipe);
    if (result && !is_as_listed(*file)) result.reset();
  }
}

// A journaled result is used only after a fresh stat, since the file may come from an old stream.
bool Job::is_as_listed(const File& listed) try {
  const FileIdentity now = opener_.examine_again(listed).identity;
  return engine_.storage().settings().relocated
             ? now.size == listed.identity.size && now.modified == listed.identity.modified
             : now == listed.identity;
} catch (const InputError&) {
  return false;
}

}  // namespace dragon
