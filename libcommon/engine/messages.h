// The events that the Coordinator takes and the commands that it returns. All are plain values.
#pragma once

#include "engine/assemble/assembler.h"
#include "engine/memory_plan.h"
#include "engine/plan/planner.h"
#include "engine/schedule/strategy.h"
#include "engine/workers/worker.h"

namespace dragon {

// Which results are exchanged with a job's Journal. By default, none.
struct JournalPolicy {
  bool keeps(const File& file) const {
    return file.kind == FileKind::regular && file.identity.size >= file_bytes_min;
  }
  bool keeps(const Span& span) const { return !span.inline_data && keeps(*span.file); }

  u64 file_bytes_min = kUnlimited;
  bool has_results = false;  // From an earlier run. Without any, nothing is looked up.
};

struct JobSettings {
  Planner::SettingsFor plan;
  MemoryPlan memory;
  JournalPolicy journal{};
  bool is_recheck = false;  // See Task::is_recheck.
};

// A job's input. An inline file's Begin is followed by its Data, until the last or an Abort.
namespace input {

struct Begin {
  Submission submission;
  bool is_inline = false;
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

// Lookups in a job's journal. The sink's thread fills in the results that it finds.
struct JournalLookups {
  struct OfTask {
    TaskPtr task;
    std::optional<TaskResult> result{};
  };
  struct OfFile {
    FileId id;
    FilePtr file;
    RecipePtr recipe;
    std::optional<FileDigests> result{};
  };

  std::vector<OfTask> tasks;
  std::vector<OfFile> files;
};

struct JournalEntry {
  TaskPtr task;
  TaskResult result;
  std::string worker;
};

// Work for the thread of a job's sink. Each but the last is acknowledged by an event::Receipt.
struct Delivery {
  std::vector<JournalEntry> journal_entries;
  JournalLookups lookups;
  std::vector<FileResult> results;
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
  JournalLookups lookups;
};
struct FileExamined {
  JobId job;
  FileId file;
  std::variant<FilePtr, InputError> found;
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

using Event = std::variant<WorkerEvent, event::JobOpened, event::Inputs, event::Receipt,
                           event::FileExamined, event::JobClosed, event::TaskSubmitted>;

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
// Answered by an event::FileExamined.
struct ExamineFile {
  JobId job;
  FileId file;
  FilePtr listed;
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

using Command = std::variant<command::RunTask, command::StartGpus, command::LogMessage,
                             command::ExamineFile, command::Deliver, command::AnswerTask>;

}  // namespace dragon
