// The thread that reads a Source and submits its files, one block at a time and only while there is
// room for them.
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

  SourceThread(const Run& run, const Storage& storage, DeviceJobs& jobs);
  SourceThread(const SourceThread&) = delete;
  SourceThread& operator=(const SourceThread&) = delete;
  ~SourceThread();

  // Call when the job is done. Rethrows the source's error, if it had one.
  Summary finish();

 private:
  // What to do with the remaining extents of the current file.
  enum class Rest { none, submitted, ignored };

  void read_source();
  ReadAhead read_ahead() const;
  void add(Extent& extent);
  void add(Failure& failure);
  void begin(FilePtr file, bool is_inline);
  bool is_skipped(const File& file);

  const Run& run_;
  const Root& root_;
  DeviceJobs& jobs_;
  bool is_foreign_;  // The source's references are to files on another machine.
  Rest rest_ = Rest::none;
  // If the next file is a retry of the previous one: what was done with that one's extents.
  Rest retried_ = Rest::none;
  RecipePtr recipe_;  // Of the current file.
  Summary summary_;
  std::exception_ptr error_;
  std::jthread thread_;
};

}  // namespace dragon
