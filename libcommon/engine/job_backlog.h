// The files that are meant for a Job but do not fit into it yet. They wait in $TMPDIR, and a thread
// submits them as the job makes room. From then on that thread is the job's producer.
#pragma once

#include <thread>

#include "engine/job.h"
#include "io/spill_queue.h"

namespace dragon {

struct QueuedFile {
  FilePtr file;
  RecipePtr recipe;
  u64 position = 0;  // In the input. It is the submission's cookie.
};

class JobBacklog {
 public:
  // The thread calls `on_failure` if $TMPDIR cannot be read. Throws SystemError if it cannot start.
  JobBacklog(Job& job, std::function<void(std::exception_ptr)> on_failure);
  JobBacklog(const JobBacklog&) = delete;
  JobBacklog& operator=(const JobBacklog&) = delete;
  ~JobBacklog() { cancel(); }

  void add(std::vector<QueuedFile> files);
  // Waits until more files may be added or, with `until_empty`, until none is left here. Cancelling
  // ends the wait too. Returns false if the timeout comes first.
  bool wait_for_room(bool until_empty, Clock::duration timeout);
  // The job is closed after the last file.
  void close();

  // For any thread.
  void cancel();
  u64 bytes() const { return bytes_; }  // The sizes of the files that wait.

 private:
  void run();
  std::vector<QueuedFile> take_batch();

  Job& job_;
  std::function<void(std::exception_ptr)> on_failure_;
  std::atomic<u64> bytes_ = 0;

  std::mutex mutex_;  // Guards the next four.
  std::condition_variable changed_;
  SpillQueue<QueuedFile> files_;
  bool is_closed_ = false;
  bool is_cancelled_ = false;

  std::jthread thread_;
};

}  // namespace dragon
