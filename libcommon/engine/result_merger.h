// Merges the results of several jobs into input order. Each submission's cookie is its position in
// the input, and each job gives its own results in order. Those that come before their turn wait in
// $TMPDIR. Belongs to the sink's thread.
#pragma once

#include <functional>

#include "io/spill_queue.h"
#include "model/result_sink.h"

namespace dragon {

inline u64 position_of(const FileResult& result) {
  return std::any_cast<u64>(result.submission.cookie);
}

class ResultMerger {
 public:
  explicit ResultMerger(std::function<void(const FileResult&)> sink) : sink_(std::move(sink)) {}

  // Jobs are numbered from 0, in the order in which they are added.
  void add_job() { jobs_.emplace_back(); }
  // Whether more of the job's results should be taken now. A job that is being waited for has room.
  bool has_room(size_t job) const { return !jobs_[job].early.is_full(); }
  void add(size_t job, FileResult&& result);
  void end_job(size_t job) { jobs_[job].has_ended = true; }

  // Passes on some of the results whose turn has come. Returns false if there was none.
  bool pass_on();
  // From now on the jobs may leave out files. The results that they do give are still in order.
  void allow_gaps() { allows_gaps_ = true; }
  // Whether every job has ended, and all its results have been passed on.
  bool is_done() const;

 private:
  struct Results {
    SpillQueue<FileResult> early;
    bool has_ended = false;
  };

  Results* next_job();
  void pass_on(const FileResult& result);

  std::function<void(const FileResult&)> sink_;
  std::deque<Results> jobs_;
  u64 next_position_ = 0;
  bool allows_gaps_ = false;
};

}  // namespace dragon
