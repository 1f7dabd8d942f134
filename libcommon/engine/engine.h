// Owns a tool's workers and its Loader, and the thread that runs the Coordinator and carries out
// its commands. Files are submitted through a Job, of which any number may be open. Any thread may
// use it.
#pragma once

#include <functional>

#include "base/log.h"
#include "base/timeouts.h"
#include "engine/coordinator.h"
#include "engine/job_channel.h"
#include "engine/load/loader.h"
#include "engine/worker_pool.h"

namespace dragon {

class Engine {
 public:
  // For a server, which submits tasks that its clients have planned. The engine's thread calls
  // these.
  struct ServerHooks {
    std::function<void(command::AnswerTask)> on_answer;
    // Once the workers have started: every kTick, and at once if one has joined or left.
    std::function<void(const PoolStatus&, bool has_changed)> on_status;
    std::function<void(std::exception_ptr)> on_failure;
  };

  // GPUs are self-tested on `algorithms`, and run no others. Throws WorkerError if a kind of worker
  // named by --use is unavailable.
  Engine(WorkerSettings settings, const AlgorithmSet& algorithms, std::shared_ptr<Storage> storage,
         Log& log, std::optional<ServerHooks> server = {});
  Engine(const Engine&) = delete;
  Engine& operator=(const Engine&) = delete;
  // Stops the workers, whatever tasks they hold. Every Job must be gone by now.
  ~Engine();

  void submit(event::TaskSubmitted task) { inbox_->send(std::move(task)); }

  const WorkerSettings& settings() const { return settings_; }
  const CpuSettings& cpu() const { return workers_.cpu(); }
  Storage& storage() const { return *storage_; }
  Log& log() const { return log_; }

 private:
  friend class Job;

  struct OpenJob {
    JobChannel* channel;
    std::function<size_t()> inline_bytes_in_use;
  };

  JobId open_job(JobSettings settings, OpenJob job);
  void close_job(JobId job);

  void run();
  void step(Clock::time_point& next_tick);
  void fail(const std::exception_ptr& error);
  void tell_server(bool is_tick);
  void tell_jobs(bool is_tick);
  void execute(command::RunTask& command);
  void execute(command::StartGpus& command);
  void execute(command::LogMessage& command);
  void execute(command::Load& command);
  void execute(command::CancelLoads& command);
  void execute(command::StopLoads& command);
  void execute(command::ExamineFile& command);
  void execute(command::ExcludeFromBudget& command);
  void execute(command::Deliver& command);
  void execute(command::AnswerTask& command);

  WorkerSettings settings_;
  std::shared_ptr<Storage> storage_;
  Log& log_;
  std::optional<ServerHooks> server_;
  // Shared, since the threads of a hung GPU may outlive the engine.
  std::shared_ptr<Inbox<Event>> inbox_ = std::make_shared<Inbox<Event>>();

  std::mutex mutex_;                               // Guards the next three.
  std::map<JobId, OpenJob, std::greater<>> jobs_;  // The newest first.
  JobId next_job_ = 0;
  std::exception_ptr error_;

  // Only the engine's thread uses these, once it has started.
  WorkerPool workers_;
  Coordinator coordinator_;
  Loader loader_;
  Clock::time_point next_poll_ = Clock::time_point::max();
  std::optional<u64> changes_told_;

  std::jthread thread_;
};

}  // namespace dragon
