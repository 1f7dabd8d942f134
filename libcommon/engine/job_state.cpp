#include "engine/job_state.h"

#include <algorithm>

#include "base/check.h"

namespace dragon {
namespace {

// How many batches of input a producer may send ahead of the engine, unless many jobs are busy.
constexpr u64 kInputWindow = 3;
// Files that are being looked up in the journal at once.
constexpr size_t kJournalLookupsMax = 512;
// The estimated memory of a journal entry, a lookup or an evicted link, not counting digests.
constexpr size_t kEntryBytes = 1024;
constexpr size_t kSpanResultBytes = sizeof(SpanResult) + sizeof(Pieces);

}  // namespace

JobState::JobState(JobId id, JobSettings settings, std::vector<Command>& commands,
                   Clock::time_point now)
    : id_(id),
      settings_(std::move(settings)),
      commands_(commands),
      planner_(settings_.plan),
      assembler_(settings_.memory.link_cache_bytes),
      opened_(now) {}

void JobState::handle(event::Inputs& event) {
  if (is_stopped_) return;
  CHECK(!has_all_input_);
  ++batches_received_;
  for (Input& input : event.inputs) std::visit([&](auto& kind) { add(kind); }, input);
  has_all_input_ = event.is_last;
  if (has_all_input_ && arriving_) assembler_.fail(*arriving_, {InputError::Kind::input_ended});
}

void JobState::add(input::Begin& begin) {
  CHECK(!arriving_);
  if (std::exchange(ignores_next_file_, false)) return;
  const auto [id, needs_reading] = assembler_.open(std::move(begin.submission), begin.mode);
  if (begin.mode == ReadMode::from_source) arriving_ = id;
  has_had_references_ |= begin.mode != ReadMode::from_source;
  take_evicted_links();
  if (!needs_reading) return;
  if (!has_evicted_links_ || !assembler_.fills_link_cache(id)) return resume_or_start(id);
  const Submission& submission = assembler_.submission(id);
  delivery_.lookups.links.push_back({id, submission.file, submission.recipe});
  delivery_.bytes += kEntryBytes;
}

void JobState::take_evicted_links() {
  for (LinkCache::Evicted& link : assembler_.links().take_evicted()) {
    has_evicted_links_ = true;
    delivery_.bytes += kEntryBytes + memory_of(link.result.runs);
    delivery_.evicted_links.push_back(std::move(link));
  }
}

void JobState::add(input::Data& data) {
  if (arriving_) planner_.supply(*arriving_, data.bytes, data.is_last);
  if (data.is_last) arriving_.reset();
}

void JobState::add(input::Abort& abort) {
  const std::optional<FileId> file = std::exchange(arriving_, {});
  if (file && abort.is_sent_again && assembler_.withdraw(*file)) {
    ++files_reread_;
    return;
  }
  if (file) assembler_.fail(*file, std::move(abort.error));
  ignores_next_file_ = abort.is_sent_again;
}

void JobState::resume_or_start(FileId file) {
  const Submission& submission = assembler_.submission(file);
  const ReadMode mode = assembler_.mode(file);
  if (settings_.journal.has_results && mode != ReadMode::from_source && !submission.ranges &&
      settings_.journal.keeps(*submission.file)) {
    to_look_up_.insert(to_look_up_.end(), file);
    is_replayed_.emplace_hint(is_replayed_.end(), file, false);
  } else {
    start(file, mode);
  }
}

// Plans the file from where its results so far end.
void JobState::start(FileId file, ReadMode mode) {
  if (is_stopped_) return assembler_.fail(file, {InputError::Kind::cancelled});
  ResumePoint from = assembler_.restart(file, mode);
  assembler_.note_planned(file);
  const LoadId load{id_, file, from.attempt.number};
  const u64 offset = from.offset;
  const Submission& submission = assembler_.submission(file);
  const Planner::LoadNeeds needs = planner_.add(std::move(from), submission, mode);
  if (mode != ReadMode::loaded) return;
  loads_.emplace_hint(loads_.end(), file, load.part);
  new_loads_.push_back({load,
                        submission.file,
                        {offset, submission.file->identity.size},
                        needs.bytes_needed,
                        needs.parallel_files,
                        settings_.is_recheck,
                        settings_.reads_past_errors && submission.recipe->lists_chunks()});
}

void JobState::handle(Loaded& event) {
  const FileAttempt attempt{event.id.rank, event.id.part};
  const auto load = loads_.find(attempt.file);
  if (load == loads_.end() || load->second != attempt.number) return;
  if (event.kind != Loaded::Kind::data) loads_.erase(load);
  if (!assembler_.is_current(attempt)) return;

  switch (event.kind) {
    case Loaded::Kind::data:
      // The exact error comes at the end.
      if (event.follows_error) assembler_.note_damage(attempt.file, InputError::from_errno(EIO));
      return planner_.supply(attempt.file, event.bytes, false);
    case Loaded::Kind::complete:
      if (event.error) assembler_.note_damage(attempt.file, std::move(*event.error));
      return planner_.supply(attempt.file, {}, true);
    case Loaded::Kind::failed:
      return assembler_.accept(attempt, std::move(event.error).value());
    case Loaded::Kind::returned:
      planner_.drop(attempt.file);
      return start(attempt.file, ReadMode::cached);
  }
}

void JobState::handle(Examined& event) {
  examined_files_.erase(event.file);
  if (!assembler_.examined(event.file, std::move(event.found))) return;
  ++files_reread_;
  start(event.file, assembler_.mode(event.file));
}

void JobState::handle(event::Receipt& event) {
  delivered_bytes_ -= event.bytes;
  for (LinkLookup& lookup : event.lookups.links) {
    if (!assembler_.is_being_read(lookup.id)) continue;
    if (lookup.result) {
      assembler_.restore_link(lookup.id, std::move(*lookup.result));
    } else {
      resume_or_start(lookup.id);
    }
  }
  lookups_out_ -= event.lookups.journal.size();
  for (JournalLookup& lookup : event.lookups.journal) {
    if (assembler_.is_current(lookup.from.attempt)) replay(lookup);
  }
  // Files start in order, or one with much to replay would have to wait for all of the next.
  while (!is_replayed_.empty() && is_replayed_.begin()->second) {
    const FileId file = is_replayed_.extract(is_replayed_.begin()).key();
    if (assembler_.is_being_read(file)) start(file, assembler_.mode(file));
  }
}

void JobState::replay(JournalLookup& lookup) {
  const FileId file = lookup.from.attempt.file;
  const bool has_no_more = lookup.spans.empty() && !lookup.is_postponed;
  if (lookup.digests) assembler_.complete(file, std::move(*lookup.digests));
  for (auto& [span, result] : lookup.spans) assembler_.accept(span, std::move(result));
  if (has_no_more || !assembler_.is_being_read(file)) {
    is_replayed_.at(file) = true;
  } else {
    to_look_up_.insert(file);
  }
}

void JobState::accept(TaskSuccess success, const std::string& worker) {
  --tasks_out_;
  const Task& task = *success.task;
  const auto credited = task.is_recheck ? std::nullopt : std::optional(success.worker);
  for (size_t i = 0; i < task.spans.size(); ++i) {
    const Span& span = task.spans[i];
    SpanResult& result = success.result.spans[i];
    const bool is_current = assembler_.is_current(span.attempt);
    if (is_current && result.missed_cache()) {
      // All the device's files go to the Loader together, so that it can choose their order.
      for (const FileId file : assembler_.cached_files_on(span.file->identity.device)) {
        planner_.drop(file);
        start(file, ReadMode::loaded);
      }
      continue;
    }
    if (is_current) {
      keep_in_journal(task, span, result, worker);
      planner_.complete(span, result);
    }
    assembler_.accept(span, std::move(result), credited);
  }
  if (task.spans.size() > 1 && backlog_bytes() < share_of(settings_.memory.result_bytes) / 2) {
    delivery_.bytes += task.spans.size() * kSpanResultBytes;
    delivery_.used_span_results.push_back(std::move(success.result.spans));
  }
}

void JobState::keep_in_journal(const Task& task, const Span& span, const SpanResult& result,
                               const std::string& worker) {
  if (!settings_.journal.keeps(*span.file) || span.mode == ReadMode::from_source ||
      result.input_error || assembler_.is_damaged(span.attempt.file))
    return;
  JournalEntry& entry =
      delivery_.journal_entries.emplace_back(JournalEntry{task.recipe, span, result, worker});
  entry.span.inline_data.reset();
  delivery_.bytes += kEntryBytes;
  for (const Pieces& pieces : result.by_spec) delivery_.bytes += pieces.digests.size();
}

// A file that the Loader is reading fails when the Loader says so, which tells a read that hangs
// from one that was merely cancelled.
void JobState::stop() {
  if (std::exchange(is_stopped_, true)) return;
  has_all_input_ = true;
  to_look_up_.clear();
  for (const FileId file : assembler_.open_files()) {
    if (!loads_.contains(file) && !examined_files_.contains(file))
      assembler_.fail(file, {InputError::Kind::cancelled});
  }
  request_loads();
  commands_.emplace_back(command::StopLoads{id_});
}

void JobState::count_in(MemoryUse& use) const {
  use.reading_jobs += has_had_references_ ? 1 : 0;
  if (has_ended_) return;
  use.busy_jobs += assembler_.empty() ? 0 : 1;
  use.link_caches += assembler_.uses_link_cache() ? 1 : 0;
  use.record_bytes += record_bytes();
}

void JobState::share_memory(const MemoryUse& use) {
  use_ = use;
  if (has_ended_) return;
  assembler_.links().resize(settings_.memory.link_cache_bytes /
                            std::max<size_t>(use.link_caches, 1));
  take_evicted_links();
}

// Nullopt while the sink is too far behind.
std::optional<FileId> JobState::plan_limit() const {
  const u64 budget = share_of(settings_.memory.result_bytes);
  if (backlog_bytes() > budget) return {};
  return assembler_.plan_limit(budget - backlog_bytes());
}

std::vector<TaskPtr> JobState::plan(TaskId& next_id, bool relies_on_servers) {
  const std::optional<FileId> limit = plan_limit();
  if (!limit) return {};
  planner_.cut_for_servers(relies_on_servers);
  std::vector<TaskPtr> tasks;
  for (Task& task : planner_.plan(*limit)) {
    task.id = next_id++;
    task.job = id_;
    task.is_recheck = settings_.is_recheck;
    // The numbers of files in different jobs cannot be compared, so the older task goes first.
    if (use_.reading_jobs > 1) task.rank = {kUnlimited, task.id};
    tasks.push_back(std::make_shared<const Task>(std::move(task)));
  }
  tasks_out_ += tasks.size();
  return tasks;
}

void JobState::collect(bool takes_results) {
  const size_t old_count = delivery_.results.size();
  if (takes_results) assembler_.take_results(delivery_.results);
  for (const FileResult& result : std::span(delivery_.results).subspan(old_count))
    delivery_.bytes += memory_of(result.submission) + memory_of(result.runs);

  request_loads();
  for (Assembler::Request& request : assembler_.take_requests()) {
    if (const auto* closed = std::get_if<Assembler::Closed>(&request)) {
      planner_.drop(closed->file);
      cancel_load(closed->file);
    } else if (const auto* consumed = std::get_if<Assembler::Consumed>(&request)) {
      planner_.release(consumed->file, consumed->offset);
    } else if (auto* examine = std::get_if<Assembler::Examine>(&request)) {
      examined_files_.insert(examine->file);
      commands_.emplace_back(command::ExamineFile{id_, examine->file, std::move(examine->listed)});
    } else {
      planner_.rescan(std::get<Rescan>(request));
    }
  }
  request_lookups();
}

void JobState::cancel_load(FileId file) {
  if (const auto load = loads_.extract(file)) {
    const LoadId id{id_, file, load.mapped()};
    commands_.emplace_back(command::CancelLoads{id, id});
  }
}

void JobState::request_loads() {
  const bool more_may_follow = (!has_all_input_ && has_room_for_records()) || !is_replayed_.empty();
  if (new_loads_.empty() && (more_may_follow || !loader_expects_more_)) return;
  loader_expects_more_ = more_may_follow;
  commands_.emplace_back(command::Load{id_, std::exchange(new_loads_, {}), more_may_follow});
}

void JobState::request_lookups() {
  if (to_look_up_.empty() || !plan_limit()) return;
  // The first file goes on even if it is over the budget: its results may be waiting for a rescan.
  const FileId limit = std::max(plan_limit().value(), assembler_.first_file() + 1);
  while (!to_look_up_.empty() && *to_look_up_.begin() < limit &&
         lookups_out_ < kJournalLookupsMax) {
    const FileId file = to_look_up_.extract(to_look_up_.begin()).value();
    const Submission& submission = assembler_.submission(file);
    delivery_.lookups.journal.push_back(
        {assembler_.restart(file, assembler_.mode(file)), submission.file, submission.recipe});
    delivery_.bytes += kEntryBytes;
    ++lookups_out_;
  }
}

void JobState::deliver(bool may_end) {
  if (has_ended_) return;
  has_ended_ = delivery_.is_last = may_end && has_all_input_ && assembler_.empty();
  if (has_ended_) assembler_.links() = LinkCache(0);
  if (delivery_.bytes == 0 && !delivery_.is_last) return;
  delivered_bytes_ += delivery_.bytes;
  commands_.emplace_back(command::Deliver{id_, std::exchange(delivery_, {})});
}

// A spinning disk is faster if more files can be sorted at once, so without --memory the budget
// grows with the number of jobs. A job that filled up while it was alone holds more than an equal
// part, so what all the jobs hold together is limited too.
bool JobState::has_room_for_records() const {
  constexpr u64 kBytesForEachDisk = 16 * kMiB;
  const MemoryPlan& memory = settings_.memory;
  const u64 budget =
      std::clamp(use_.busy_jobs * kBytesForEachDisk, memory.record_bytes, memory.record_bytes_max);
  return record_bytes() < share_of(budget) &&
         (use_.record_bytes < 2 * budget || record_bytes() == 0);
}

bool JobState::has_enough_input() const {
  constexpr size_t kFilesToPlanMin = 1024;
  return loads_.empty() && planner_.files_to_plan() >= kFilesToPlanMin;
}

u64 JobState::batches_allowed(size_t inline_bytes_in_use, bool could_run_tasks) const {
  if (inline_bytes_in_use < settings_.memory.inline_bytes && has_room_for_records())
    return batches_received_ + (use_.busy_jobs > kInputWindow ? 1 : kInputWindow);
  // Over budget. But if nothing is in progress, the planner needs more inline data before any
  // memory can be freed, so allow one more batch to avoid a deadlock.
  const bool is_stuck = could_run_tasks && tasks_out_ == 0 && examined_files_.empty() &&
                        loads_.empty() && backlog_bytes() == 0;
  return batches_received_ + (is_stuck ? 1 : 0);
}

JobStatus JobState::status(size_t inline_bytes_in_use) const {
  return {.bytes_done = assembler_.bytes_done(),
          .bytes_total = assembler_.bytes_total(),
          .files_reread = files_reread_,
          .has_all_input = has_all_input_,
          .awaits_input =
              !has_all_input_ && batches_allowed(inline_bytes_in_use, true) > batches_received_,
          .startup = startup_};
}

}  // namespace dragon
