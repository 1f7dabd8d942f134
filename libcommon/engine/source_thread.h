// The thread that reads a Source and submits its files to a Job, one block at a time and only while
// the job has room.
#pragma once

#include <thread>

#include "engine/run.h"

namespace dragon {

class SourceThread {
 public:
  struct Summary {
    u64 files = 0;                               // Submitted, not counting retries.
    std::optional<std::string> skipped_operand;  // As in Outcome.
  };

  SourceThread(const Run& run, const Storage& storage, Job& job);
  SourceThread(const SourceThread&) = delete;
  SourceThread& operator=(const SourceThread&) = delete;
  ~SourceThread();

  // Call when the job is done. Rethrows the source's error, if it had one.
  Summary finish();

 private:
  // What to do with the remaining extents of the current file.
  enum class Rest { none, submitted, ignored };

  void read_source();
  void add(Extent& extent);
  void add(Failure& failure);
  void begin(FilePtr file, bool is_inline);
  bool is_skipped(const File& file);

  const Run& run_;
  const Root& root_;
  Job& job_;
  bool is_foreign_;  // The source's references are to files on another machine.
  Rest rest_ = Rest::none;
  // If the next file is a retry of the previous one: what was done with that one's extents.
  Rest retried_ = Rest::none;
  Summary summary_;
  std::exception_ptr error_;
  std::jthread thread_;
};

}  // namespace dragon
