// The events that the Coordinator takes and the commands that it returns. All are plain values.
#pragma once

#include "engine/assemble/assembler.h"
#include "engine/memory_plan.h"
#include "engine/plan/planner.h"
#include "engine/schedule/strategy.h"
#include "engine/workers/worker.h"
#include "model/load.h"

namespace dragon {

// Which results are exchanged with a job's Journal. By default, none.
struct JournalPolicy {
  bool keeps(const File& file) const {
    return file.kind == FileKind::regular && file.identity.size >= file_bytes_min;
  }

  u64 file_bytes_min = kUnlimited;
  bool has_results = false;  // From an earlier run. Without any, nothing is looked up.
};

struct JobSettings {
  Planner::SettingsFor plan;
  MemoryPlan memory;
  JournalPolicy journal{};
  bool is_recheck = false;         // See Task::is_recheck.
  bool reads_past_errors = false;  // See LoadRequest.
};

// A job's input. With ReadMode::from_source, Begin is followed by its Data, until the last or an
// Abort.
namespace input {

struct Begin {
  Submission submission;
  ReadMode mode = ReadMode::blocking;
};
struct Data {
  SharedBytes bytes;
  bool is_last = false;
};
struct Abort {
  InputError error;
  bool is_sent_again = false;  // The next Begin is another attempt at the same file.
};

}  // namespace input

using Input = std::variant<input::Begin, input::Data, input::Abort>;

// Asks a job's Journal for the results of a file, from a resume point on.
struct JournalLookup {
  ResumePoint from;
  FilePtr file;
  RecipePtr recipe;
  // The sink's thread fills in one of these, or none if nothing is stored.
  std::optional<FileDigests> digests{};
  std::vector<std::pair<Span, SpanResult>> spans{};  // Consecutive ones, or one rescan.
  bool is_postponed = false;  // The delivery's other lookups have found enough for now.
};

// Asks a job's LinkStore for the result of another hard link to a file.
struct LinkLookup {
  FileId id;
  FilePtr file;
  RecipePtr recipe;
  std::optional<LinkCache::Result> result{};
};

struct Lookups {
  std::vector<JournalLookup> journal;
  std::vector<LinkLookup> links;
};

struct JournalEntry {
  RecipePtr recipe;
  Span span;  // Without its inline data.
  SpanResult result;
  std::string worker;
};

// Work for the thread of a job's sink. Each but the last is acknowledged by an event::Receipt.
struct Delivery {
  std::vector<JournalEntry> journal_entries;
  std::vector<LinkCache::Evicted> evicted_links;
  Lookups lookups;
  std::vector<FileResult> results;
  // Only to be freed. For small files, that would be a quarter of the work of the engine's thread.
  std::vector<std::vector<SpanResult>> used_span_results;
  size_t bytes = 0;  // Its estimated memory use.
  bool is_last = false;
};

namespace event {

struct JobOpened {
  JobId job;
  JobSettings settings;
};
struct Inputs {
  JobId job;
  std::vector<Input> inputs;
  bool is_last = false;
};
struct Receipt {
  JobId job;
  size_t bytes;
  Lookups lookups;
};
struct FromLoader {
  std::vector<LoaderEvent> events;
};
// The job takes no more input, and its unfinished files fail as `cancelled`. The finished ones are
// still delivered.
struct JobStopped {
  JobId job;
};
// Whatever is left of the job is cancelled.
struct JobClosed {
  JobId job;
};
// A server's request: a task that a client has planned. It gets one command::AnswerTask.
struct TaskSubmitted {
  Task task;
  std::optional<WorkerId> only;  // No other worker may run it.
  std::any cookie;
};

}  // namespace event

using Event =
    std::variant<WorkerEvent, event::JobOpened, event::Inputs, event::Receipt, event::FromLoader,
                 event::JobStopped, event::JobClosed, event::TaskSubmitted>;

struct TaskSuccess {
  TaskPtr task;
  TaskResult result;
  WorkerId worker;
};

struct TaskFailure {
  enum class Kind { worker_lost, unsupported, failed };

  Kind kind;
  std::string cause;
};

namespace command {

struct RunTask {
  Worker* worker;
  TaskPtr task;
};
// Starts the GPUs, if they were not explicitly requested and so started at once. Issued only once.
struct StartGpus {};
struct LogMessage {
  std::string subject;
  std::string text;
  bool is_warning = true;
};
// The next five are for the Loader's members of the same meaning.
struct Load {
  std::optional<JobId> job;  // As in LoadId.
  std::vector<LoadRequest> requests;
  bool more_may_follow = false;
};
struct CancelLoads {
  LoadId first;
  LoadId last;
};
struct StopLoads {
  JobId job;
};
struct ExamineFile {
  JobId job;
  FileId file;
  FilePtr listed;
};
struct ExcludeFromBudget {
  std::vector<TaskPtr> tasks;
};
struct Deliver {
  JobId job;
  Delivery delivery;
};
struct AnswerTask {
  std::any cookie;
  std::variant<TaskSuccess, TaskFailure> outcome;
};

}  // namespace command

using Command =
    std::variant<command::RunTask, command::StartGpus, command::LogMessage, command::Load,
                 command::CancelLoads, command::StopLoads, command::ExamineFile,
                 command::ExcludeFromBudget, command::Deliver, command::AnswerTask>;

}  // namespace dragon
