// Hashes one sequence of files with a Job for each storage device, so that no device waits for
// another. The files of a busy device wait in a JobBacklog, which lets the producer go on to those
// of other devices, and a ResultMerger puts the results back into input order.
//
// One more job takes what is read from no device: inline data, and failures that a source reports.
#pragma once

#include "engine/job_backlog.h"
#include "engine/result_merger.h"

namespace dragon {

// When the producer puts files into a backlog, instead of waiting for room in their job.
enum class ReadAhead { never, on_slow_storage, always };

class DeviceJobs {
 public:
  DeviceJobs(Engine& engine, Job::Options options);

  // For the producer. As in Job, and the positions must count up from 0.
  void submit(QueuedFile file);
  void add(Input input) { inline_->job.add(std::move(input)); }
  void flush();
  bool wait_for_room(ReadAhead read_ahead);
  void close();

  // For any thread.
  void cancel_input();

  // For the sink's thread. Calls `on_result` for each result, and `on_status` about every kTick,
  // until all is done, and returns the final status. If the engine fails, throws Error after the
  // earlier results. See Run for `on_arrival`.
  JobStatus deliver(const std::function<void(FileResult&)>& on_arrival,
                    std::function<void(const FileResult&)> on_result,
                    const std::function<void(const JobStatus&)>& on_status);
  // `on_status` may call this. See event::JobStopped. Files in a backlog get no result.
  void stop();

 private:
  struct Member {
    Member(Engine& engine, const Job::Options& options, Notifier& notifier)
        : job(engine, options, notifier) {}

    Job job;
    std::optional<JobBacklog> backlog;  // Set under the mutex.
    // For the producer.
    const Device* device = nullptr;
    std::vector<QueuedFile> for_backlog;
    // For the sink.
    JobStatus status;
  };

  Member& member_for(const Device& device);
  bool wait_for_room(Member& member, ReadAhead read_ahead);
  void start_backlog(Member& member);
  void fail(std::exception_ptr error);
  JobStatus total_status(Seconds sink_idle);

  Engine& engine_;
  Job::Options options_;
  Notifier notifier_;  // Wakes the sink.

  // For the producer.
  DeviceFinder devices_;
  std::map<const Device*, Member*> by_device_;
  std::vector<Member*> being_filled_;  // Those that have had files since wait_for_room().

  std::mutex mutex_;  // Guards the next four.
  std::exception_ptr error_;
  bool is_cancelled_ = false;
  bool is_stopped_ = false;
  std::deque<Member> members_;
  Member* inline_;  // The first of them.
};

}  // namespace dragon
