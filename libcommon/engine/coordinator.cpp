#include "engine/coordinator.h"

#include "base/error.h"
#include "base/timeouts.h"

namespace dragon {

Coordinator::Coordinator(const DispatchSettings& settings, Clock::time_point now)
    : dispatcher_(settings, commands_),
      is_server_(settings.is_server),
      now_(now),
      earliest_end_(now + timeouts().absent_workers) {}

void Coordinator::handle(Event event, Clock::time_point now) {
  now_ = now;
  std::visit([&](auto& kind) { on(kind); }, event);
}

void Coordinator::advance(Clock::time_point now) {
  now_ = now;
  // Hold results back until the workers named by --use are found: without them, the run must fail
  // with no output.
  const bool is_ready = dispatcher_.ready();
  for (auto& [id, job] : jobs_) job.collect(is_ready, commands_);
  do {
    plan();
  } while (dispatcher_.dispatch(now, bytes_left()));
  fail_abandoned_tasks();
  for (auto& [id, job] : jobs_)
    job.deliver(is_ready && (job.is_recheck() || !waits_for_absent_workers()), commands_);
}

Clock::time_point Coordinator::next_wakeup() const {
  return std::min(dispatcher_.next_review(),
                  waits_for_absent_workers() ? earliest_end_ : Clock::time_point::max());
}

u64 Coordinator::batches_allowed(JobId job, size_t inline_bytes_in_use) const {
  return jobs_.at(job).batches_allowed(inline_bytes_in_use,
                                       dispatcher_.ready() && dispatcher_.wants_tasks());
}

JobStatus Coordinator::status_of(JobId job, size_t inline_bytes_in_use) const {
  JobStatus status = jobs_.at(job).status(inline_bytes_in_use);
  status.pool = dispatcher_.status();
  return status;
}

void Coordinator::on(WorkerEvent& event) {
  if (!dispatcher_.ready()) {
    for (auto& [id, job] : jobs_) job.note_waiting_for_workers(now_);
  }
  if (std::optional<TaskSuccess> success = dispatcher_.handle(std::move(event), now_)) {
    const Task& task = *success->task;
    const std::string& worker = dispatcher_.stats_of(success->worker).info.name;
    if (task.job) {
      jobs_.at(*task.job).accept(std::move(*success), worker);
    } else {
      answer(task.id, std::move(*success));
    }
  }
  fail_abandoned_tasks();
}

void Coordinator::on(event::JobOpened& event) {
  jobs_.try_emplace(event.job, event.job, std::move(event.settings), now_);
}

void Coordinator::on(event::Inputs& event) {
  if (JobState* const job = find(event.job)) job->handle(event);
}

void Coordinator::on(event::Receipt& event) {
  if (JobState* const job = find(event.job)) run(job->handle(event));
}

void Coordinator::on(event::FileExamined& event) {
  if (JobState* const job = find(event.job)) job->handle(event);
}

void Coordinator::on(event::JobClosed& event) {
  dispatcher_.cancel(event.job);
  jobs_.erase(event.job);
}

void Coordinator::on(event::TaskSubmitted& event) {
  const TaskId id = event.task.id = next_task_++;
  cookies_.emplace(id, std::move(event.cookie));
  if (auto refusal = event.only ? dispatcher_.refusal(*event.only, event.task) : std::nullopt)
    return answer(id, std::move(*refusal));
  dispatcher_.add_task(std::make_shared<const Task>(std::move(event.task)), event.only);
}

// Null once the job is closed. Events for it may still be on their way.
JobState* Coordinator::find(JobId job) {
  const auto found = jobs_.find(job);
  return found != jobs_.end() ? &found->second : nullptr;
}

// The newest job goes first, since an older job's sink may be waiting for it.
void Coordinator::plan() {
  if (jobs_.empty() || !dispatcher_.wants_tasks()) return;
  const bool relies_on_servers = dispatcher_.relies_on_servers();
  for (auto& [id, job] : jobs_) {
    while (dispatcher_.wants_tasks()) {
      const std::optional<std::vector<TaskPtr>> tasks = job.plan(next_task_, relies_on_servers);
      if (!tasks) break;
      run(*tasks);
    }
  }
}

void Coordinator::run(const std::vector<TaskPtr>& tasks) {
  for (const TaskPtr& task : tasks) {
    if (!first_planned_) first_planned_ = now_;
    const bool suits_a_gpu = !task->requirements.long_messages && !task->is_recheck;
    if (suits_a_gpu && now_ - *first_planned_ >= timeouts().gpu_start_delay &&
        !std::exchange(has_started_gpus_, true))
      commands_.emplace_back(command::StartGpus{});
    dispatcher_.add_task(task);
  }
}

void Coordinator::fail_abandoned_tasks() {
  for (const auto& [task, reason, worker] : dispatcher_.take_abandoned()) {
    const WorkerStats& stats = dispatcher_.stats_of(worker);
    if (task->job) {
      throw WorkerError(stats.info.name, stats.last_error + "; a block of " +
                                             task->spans.front().file->path +
                                             " has had all its tries, so the output is incomplete");
    }
    using enum TaskFailure::Kind;
    answer(task->id, TaskFailure{reason == RetryReason::worker_lost ? worker_lost : failed,
                                 stats.last_error});
  }
}

void Coordinator::answer(TaskId task, std::variant<TaskSuccess, TaskFailure> outcome) {
  commands_.emplace_back(
      command::AnswerTask{std::move(cookies_.extract(task).mapped()), std::move(outcome)});
}

// A very short job waits a moment, so that the user hears of a server that cannot be reached.
bool Coordinator::waits_for_absent_workers() const {
  return dispatcher_.expects_workers() && now_ < earliest_end_;
}

u64 Coordinator::bytes_left() const {
  // A server's work has no known end, so no worker is too slow to be used.
  if (is_server_) return kUnlimited;
  u64 bytes = 0;
  for (const auto& [id, job] : jobs_) bytes += job.bytes_left();
  return bytes;
}

}  // namespace dragon
