// Results that outlive a run, so that the next need not compute them again. The pipeline's thread
// calls it, and an exception from it ends the run.
#pragma once

#include "model/result_sink.h"
#include "model/task.h"

namespace dragon {

class Journal {
 public:
  virtual ~Journal() = default;

  // Only if it has the result of every span, for files as they are listed now.
  virtual std::optional<TaskResult> recall(const Task& task) = 0;
  virtual void record(const Task& task, const TaskResult& result, const std::string& worker) = 0;

  // A chain of a library's states cannot be stored, so such a file is known only once it is whole.
  virtual std::optional<FileDigests> recall(const File& file, const Recipe& recipe) = 0;
  virtual void record(const File& file, const Recipe& recipe, const FileDigests& digests) = 0;

  // It was caught returning wrong digests.
  virtual void void_results_of(const std::string& worker) = 0;
};

}  // namespace dragon
