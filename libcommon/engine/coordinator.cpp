#include "engine/coordinator.h"

#include "base/error.h"
#include "base/timeouts.h"

namespace dragon {

Coordinator::Coordinator(const DispatchSettings& settings, Clock::time_point now)
    : dispatcher_(settings, commands_),
      is_server_(settings.is_server),
      gpu_abilities_(settings.gpu_abilities),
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
  share_memory();
  for (auto& [id, job] : jobs_) {
    job.collect(is_ready);
    for (const auto& [worker, bytes] : job.take_unused_work()) dispatcher_.discount(worker, bytes);
  }
  do {
    plan();
  } while (dispatcher_.dispatch(now, bytes_left()));
  consider_starting_gpus();
  fail_abandoned_tasks();
  if (std::vector<TaskPtr> late = dispatcher_.take_late_tasks(); !late.empty())
    commands_.emplace_back(command::ExcludeFromBudget{std::move(late)});
  for (auto& [id, job] : jobs_)
    job.deliver(is_ready && (job.is_recheck() || !waits_for_absent_workers()));
}

Clock::time_point Coordinator::next_wakeup() const {
  return std::min(dispatcher_.next_review(),
                  waits_for_absent_workers() ? earliest_end_ : Clock::time_point::max());
}

u64 Coordinator::batches_allowed(JobId job, size_t inline_bytes_in_use) const {
  // With several workers, the scheduler does better the more it knows of the work that is left.
  if (dispatcher_.worker_count() == 1 && jobs_.at(job).has_enough_input())
    return jobs_.at(job).batches_received();
  return jobs_.at(job).batches_allowed(inline_bytes_in_use,
                                       dispatcher_.ready() && dispatcher_.wants_tasks());
}

JobStatus Coordinator::status_of(JobId job, size_t inline_bytes_in_use) const {
  JobStatus status = jobs_.at(job).status(inline_bytes_in_use);
  status.time = now_;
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
    } else if (success->result.missed_cache()) {
      commands_.emplace_back(command::Load{std::nullopt, task_loads_.begin(success->task)});
    } else {
      answer(task.id, std::move(*success));
    }
  }
  fail_abandoned_tasks();
}

void Coordinator::on(event::JobOpened& event) {
  jobs_.try_emplace(event.job, event.job, std::move(event.settings), commands_, now_);
}

void Coordinator::on(event::Inputs& event) {
  if (JobState* const job = find(event.job)) job->handle(event);
}

void Coordinator::on(event::Receipt& event) {
  if (JobState* const job = find(event.job)) job->handle(event);
}

void Coordinator::on(event::FromLoader& event) {
  for (LoaderEvent& each : event.events) std::visit([&](auto& kind) { on(kind); }, each);
}

void Coordinator::on(Loaded& event) {
  if (event.id.job) {
    if (JobState* const job = find(*event.id.job)) job->handle(event);
  } else if (std::optional<Task> task = task_loads_.handle(event)) {
    // A worker may still hold a spare copy under the old id.
    Submitted submitted = std::move(submitted_.extract(task->id).mapped());
    task->id = next_task_++;
    run_submitted(std::move(*task), std::move(submitted));
  }
}

void Coordinator::on(Examined& event) {
  if (JobState* const job = find(event.job)) job->handle(event);
}

void Coordinator::on(event::JobStopped& event) {
  if (JobState* const job = find(event.job)) job->stop();
}

void Coordinator::on(event::JobClosed& event) {
  dispatcher_.cancel(event.job);
  commands_.emplace_back(command::CancelLoads{{event.job}, {event.job, kUnlimited}});
  jobs_.erase(event.job);
}

void Coordinator::on(event::TaskSubmitted& event) {
  const TaskId id = event.task.id = next_task_++;
  for (Span& span : event.task.spans)
    span.mode = span.inline_data ? ReadMode::from_source : ReadMode::cached;
  run_submitted(std::move(event.task), {id, event.only, std::move(event.cookie)});
}

void Coordinator::run_submitted(Task task, Submitted submitted) {
  const TaskId id = task.id;
  const std::optional<WorkerId> only = submitted.only;
  submitted_.emplace(id, std::move(submitted));
  if (auto refusal = only ? dispatcher_.refusal(*only, task) : std::nullopt)
    return answer(id, std::move(*refusal));
  if (task.spans.empty()) return answer(id, TaskSuccess{nullptr, {id}, only.value_or(0)});
  dispatcher_.add_task(std::make_shared<const Task>(std::move(task)), only);
}

// Null once the job is closed. Events for it may still be on their way.
JobState* Coordinator::find(JobId job) {
  const auto found = jobs_.find(job);
  return found != jobs_.end() ? &found->second : nullptr;
}

// A recheck is left out: it is one file, for which a sink is waiting.
void Coordinator::share_memory() {
  MemoryUse use;
  for (const auto& [id, job] : jobs_) {
    if (!job.is_recheck()) job.count_in(use);
  }
  for (auto& [id, job] : jobs_) {
    if (!job.is_recheck()) job.share_memory(use);
  }
}

// The jobs take turns, so a slow device gets all that it needs even if a fast one could use every
// worker.
void Coordinator::plan() {
  if (jobs_.empty() || !dispatcher_.wants_tasks()) return;
  const bool relies_on_servers = dispatcher_.relies_on_servers();
  for (size_t idle_jobs = 0; idle_jobs < jobs_.size() && dispatcher_.wants_tasks();) {
    auto job = jobs_.upper_bound(last_planned_job_);
    if (job == jobs_.end()) job = jobs_.begin();
    last_planned_job_ = job->first;
    const std::vector<TaskPtr> tasks = job->second.plan(next_task_, relies_on_servers);
    idle_jobs = tasks.empty() ? idle_jobs + 1 : 0;
    for (const TaskPtr& task : tasks) dispatcher_.add_task(task);
  }
}

void Coordinator::consider_starting_gpus() {
  if (!gpu_start_ || next_task_ == 0) return;
  const Scheduler& scheduler = dispatcher_.scheduler();
  const bool has_all_input =
      std::ranges::all_of(jobs_, [](const auto& job) { return job.second.has_all_input(); });
  if (!gpu_start_->should_start({scheduler.has_work_for(gpu_abilities_), scheduler.total_speed(),
                                 bytes_left(), has_all_input},
                                now_))
    return;
  gpu_start_.reset();
  commands_.emplace_back(command::StartGpus{});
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
  Submitted submitted = std::move(submitted_.extract(task).mapped());
  if (auto* success = std::get_if<TaskSuccess>(&outcome))
    task_loads_.restore(submitted.first_id, *success);
  task_loads_.forget(submitted.first_id);
  commands_.emplace_back(command::AnswerTask{std::move(submitted.cookie), std::move(outcome)});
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
