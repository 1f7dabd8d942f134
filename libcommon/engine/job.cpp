#include "engine/job.h"

#include <algorithm>
#include <bit>

#include "base/error.h"
#include "engine/plan/layout.h"

namespace dragon {
namespace {

JobSettings settings_for(const Engine& engine, const Job::Options& options) {
  const WorkerSettings& workers = engine.settings();
  MemoryPlan memory(workers.memory_bytes, workers.memory_bytes_max);
  if (engine.storage().settings().relocated) memory.link_cache_bytes = 0;

  u64 block_bytes = options.block_bytes;
  // Under a low --rate, shrink blocks so that a task still finishes in about a second.
  if (workers.rate != 0)
    block_bytes =
        std::clamp(std::bit_floor(workers.rate / 32), limits::kBlockBytesMin, block_bytes);
  const bool has_servers = workers.has_servers() && !options.is_recheck;
  // With its overlap, a scan must fit into the batch of a GPU that was asked for.
  const u64 scan_bytes_max =
      workers.use.contains(WorkerKind::gpu)
          ? expected_gpu_abilities(workers.gpu_settings({})).task_bytes_max / 2
          : kUnlimited;

  const auto plan = [=, cpu = engine.cpu()](const Recipe& recipe) {
    const u64 parallelism = cpu.threads * lanes_for(recipe, cpu);
    // Inline data is best hashed while it is in the processor's cache, and every core needs a task.
    const u64 share = std::bit_floor(memory.inline_bytes / (8 * parallelism));
    return PlanSettings{block_bytes, std::max(share, kTaskBytesMin), parallelism, has_servers,
                        scan_bytes_max};
  };
  return {plan, memory, options.journal != nullptr ? options.journal->policy() : JournalPolicy{},
          options.is_recheck, options.reads_past_errors};
}

std::vector<std::string> shared_directories(const WorkerSettings& workers) {
  std::vector<std::string> directories;
  const auto add = [&](const RemoteSettings& server) {
    for (const Share& share : server.shares) directories.push_back(share.local);
  };
  if (workers.has_servers()) std::ranges::for_each(workers.servers, add);
  if (workers.has_servers() && workers.discovery) add(workers.discovery->pattern);
  return directories;
}

}  // namespace

Job::Job(Engine& engine, const Options& options, Notifier& sink)
    : engine_(engine),
      journal_(options.journal),
      channel_(sink),
      id_(engine.open_job(settings_for(engine, options), {&channel_, options.inline_bytes_in_use})),
      shared_directories_(options.is_recheck ? std::vector<std::string>()
                                             : shared_directories(engine.settings())),
      devices_(engine.storage()),
      real_paths_(engine.storage().root()),
      opener_(engine.storage().root()) {}

void Job::submit(FilePtr file, RangesPtr ranges, RecipePtr recipe, std::any cookie) {
  const ReadMode mode = mode_for(*file, ranges);
  add(input::Begin{{std::move(file), std::move(ranges), std::move(recipe), std::move(cookie)},
                   mode});
}

// A file that a server may read must stay a reference until a worker is chosen for it.
ReadMode Job::mode_for(const File& file, const RangesPtr& ranges) {
  const bool is_cached = devices_.device_of(file).is_cached();
  const std::optional<std::string> real_path =
      shared_directories_.empty() ? std::nullopt : real_paths_.of(file);
  const bool is_shared =
      real_path && std::ranges::any_of(shared_directories_, [&](const std::string& directory) {
        return is_beneath(*real_path, directory);
      });
  return ranges || is_shared ? ReadMode::blocking : is_cached ? ReadMode::cached : ReadMode::loaded;
}

void Job::flush() {
  if (batch_.empty()) return;
  ++batches_sent_;
  const size_t size = batch_.size();
  engine_.inbox_->send(event::Inputs{id_, std::exchange(batch_, {})});
  batch_.reserve(size);
}

Job::News Job::poll(bool takes_results, const std::function<void(FileResult&&)>& on_result) {
  JobChannel::Contents contents = channel_.take(takes_results);
  News news{.status = std::move(contents.status), .error = contents.error};
  for (Delivery& delivery : contents.deliveries) {
    if (journal_ != nullptr) use_journal(delivery);
    for (const LinkCache::Evicted& link : std::exchange(delivery.evicted_links, {}))
      links_.add(link);
    for (LinkLookup& lookup : delivery.lookups.links)
      lookup.result = links_.find(*lookup.file, *lookup.recipe);
    for (FileResult& result : std::exchange(delivery.results, {})) {
      if (journal_ != nullptr && result.digests() != nullptr)
        journal_->record(*result.submission.file, *result.submission.recipe, *result.digests());
      on_result(std::move(result));
    }
    news.has_ended = delivery.is_last;
    if (!delivery.is_last)
      engine_.inbox_->send(event::Receipt{id_, delivery.bytes, std::move(delivery.lookups)});
  }
  return news;
}

void Job::throw_error(const std::exception_ptr& error) try {
  std::rethrow_exception(error);
} catch (const WrongResultsError& wrong) {
  if (journal_ != nullptr) journal_->void_results_of(wrong.subject());
  throw;
}

void Job::use_journal(Delivery& delivery) {
  for (const JournalEntry& entry : std::exchange(delivery.journal_entries, {}))
    journal_->record(entry);
  constexpr size_t kRecalledBytesMax = 512 * kKiB;
  size_t bytes = 0;
  for (JournalLookup& lookup : delivery.lookups.journal) {
    lookup.is_postponed = bytes >= kRecalledBytesMax;
    if (lookup.is_postponed) continue;
    const DeviceInfo& device = engine_.storage().device_of(*lookup.file).info();
    bytes += journal_->recall(lookup, device.has_stable_inodes, kRecalledBytesMax - bytes);
    if ((lookup.digests || !lookup.spans.empty()) && !is_as_listed(*lookup.file)) {
      lookup.digests.reset();
      lookup.spans.clear();
    }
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
