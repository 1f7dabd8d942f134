#include "engine/job_state.h"

#include <algorithm>

#include "base/check.h"

namespace dragon {
namespace {

// How many batches of input a producer may send ahead of the engine.
constexpr u64 kInputWindow = 3;
// Planning pauses while this many tasks are being looked up in the journal.
constexpr size_t kTaskLookupsMax = 32;
// The estimated memory of a journal entry or lookup for each span, not counting digests.
constexpr size_t kJournalBytesPerSpan = 1024;

// The journal cannot store a library's hash state, so for such recipes it keeps whole-file digests.
bool has_library_state(const Recipe& recipe) {
  return std::ranges::any_of(recipe.specs, [](const DigestSpec& spec) {
    return spec.info().parallelism == Parallelism::library;
  });
}

}  // namespace

JobState::JobState(JobId id, JobSettings settings, Clock::time_point now)
    : id_(id),
      settings_(std::move(settings)),
      planner_(settings_.plan),
      assembler_(settings_.memory.link_cache_bytes),
      opened_(now) {}

void JobState::handle(event::Inputs& event) {
  CHECK(!has_all_input_);
  ++batches_received_;
  for (Input& input : event.inputs) std::visit([&](auto& kind) { add(kind); }, input);
  has_all_input_ = event.is_last;
  if (has_all_input_ && arriving_) assembler_.fail(*arriving_, {InputError::Kind::input_ended});
}

void JobState::add(input::Begin& begin) {
  CHECK(!arriving_);
  if (std::exchange(ignores_next_file_, false)) return;
  const auto [id, needs_reading] = assembler_.open(std::move(begin.submission), begin.is_inline);
  if (begin.is_inline) arriving_ = id;
  if (!needs_reading) return;

  const Submission& submission = assembler_.submission(id);
  if (settings_.journal.has_results && !begin.is_inline && !submission.ranges &&
      settings_.journal.keeps(*submission.file) && has_library_state(*submission.recipe)) {
    delivery_.lookups.files.push_back({id, submission.file, submission.recipe});
    delivery_.bytes += kJournalBytesPerSpan;
  } else {
    planner_.add({id, 0}, submission, begin.is_inline);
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

void JobState::handle(event::FileExamined& event) {
  --examinations_out_;
  if (const auto attempt = assembler_.examined(event.file, std::move(event.found))) {
    ++files_reread_;
    planner_.add(*attempt, assembler_.submission(event.file), false);
  }
}

std::vector<TaskPtr> JobState::handle(event::Receipt& event) {
  delivered_bytes_ -= event.bytes;
  for (JournalLookups::OfFile& lookup : event.lookups.files) {
    if (lookup.result) {
      assembler_.complete(lookup.id, std::move(*lookup.result));
    } else {
      planner_.add({lookup.id, 0}, assembler_.submission(lookup.id), false);
    }
  }
  std::vector<TaskPtr> to_run;
  for (JournalLookups::OfTask& lookup : event.lookups.tasks) {
    --task_lookups_out_;
    if (lookup.result) {
      accept(*lookup.task, std::move(*lookup.result));
    } else {
      to_run.push_back(std::move(lookup.task));
    }
  }
  return to_run;
}

void JobState::accept(TaskSuccess success, const std::string& worker) {
  if (std::ranges::any_of(success.task->spans,
                          [&](const Span& span) { return settings_.journal.keeps(span); })) {
    delivery_.journal_entries.push_back({success.task, success.result, worker});
    for (const SpanResult& span : success.result.spans) {
      delivery_.bytes += kJournalBytesPerSpan;
      for (const Pieces& pieces : span.by_spec) delivery_.bytes += pieces.digests.size();
    }
  }
  accept(*success.task, std::move(success.result));
}

void JobState::accept(const Task& task, TaskResult result) {
  --tasks_out_;
  for (size_t i = 0; i < task.spans.size(); ++i) {
    planner_.complete(task.spans[i], result.spans[i]);
    assembler_.accept(task.spans[i], std::move(result.spans[i]));
  }
}

std::optional<std::vector<TaskPtr>> JobState::plan(TaskId& next_id, bool relies_on_servers) {
  const u64 budget = settings_.memory.result_bytes;
  if (backlog_bytes() > budget || task_lookups_out_ >= kTaskLookupsMax) return {};
  // With a journal, task sizes stay fixed, so that every run cuts files at the same offsets.
  if (settings_.journal.file_bytes_min == kUnlimited) planner_.cut_for_servers(relies_on_servers);
  std::vector<Task> planned = planner_.plan(assembler_.plan_limit(budget - backlog_bytes()));
  if (planned.empty()) return {};

  std::vector<TaskPtr> to_run;
  for (Task& task : planned) {
    task.id = next_id++;
    task.job = id_;
    task.is_recheck = settings_.is_recheck;
    ++tasks_out_;
    const bool may_be_known = settings_.journal.has_results && !task.requirements.library_state &&
                              std::ranges::all_of(task.spans, [&](const Span& span) {
                                return settings_.journal.keeps(span);
                              });
    auto shared = std::make_shared<const Task>(std::move(task));
    if (may_be_known) {
      ++task_lookups_out_;
      delivery_.bytes += kJournalBytesPerSpan;
      delivery_.lookups.tasks.push_back({std::move(shared)});
    } else {
      to_run.push_back(std::move(shared));
    }
  }
  return to_run;
}

void JobState::collect(bool takes_results, std::vector<Command>& commands) {
  const size_t old_count = delivery_.results.size();
  if (takes_results) assembler_.take_results(delivery_.results);
  for (const FileResult& result : std::span(delivery_.results).subspan(old_count))
    delivery_.bytes += memory_of(result.submission) + memory_of(result.runs);

  for (Assembler::Request& request : assembler_.take_requests()) {
    if (const auto* closed = std::get_if<Assembler::Closed>(&request)) {
      planner_.drop(closed->file);
    } else if (const auto* consumed = std::get_if<Assembler::Consumed>(&request)) {
      planner_.release(consumed->file, consumed->offset);
    } else if (auto* examine = std::get_if<Assembler::Examine>(&request)) {
      ++examinations_out_;
      commands.emplace_back(command::ExamineFile{id_, examine->file, std::move(examine->listed)});
    } else {
      planner_.rescan(std::get<Rescan>(request));
    }
  }
}

void JobState::deliver(bool may_end, std::vector<Command>& commands) {
  if (has_ended_) return;
  has_ended_ = delivery_.is_last = may_end && has_all_input_ && assembler_.empty();
  if (delivery_.bytes == 0 && !delivery_.is_last) return;
  delivered_bytes_ += delivery_.bytes;
  commands.emplace_back(command::Deliver{id_, std::exchange(delivery_, {})});
}

u64 JobState::batches_allowed(size_t inline_bytes_in_use, bool could_run_tasks) const {
  if (inline_bytes_in_use < settings_.memory.inline_bytes &&
      assembler_.record_bytes() + backlog_bytes() < settings_.memory.record_bytes)
    return batches_received_ + kInputWindow;
  // Over budget. But if nothing is in progress, the planner needs more inline data before any
  // memory can be freed, so allow one more batch to avoid a deadlock.
  const bool is_stuck =
      could_run_tasks && tasks_out_ == 0 && examinations_out_ == 0 && backlog_bytes() == 0;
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
