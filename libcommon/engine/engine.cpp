#include "engine/engine.h"

#include "base/random.h"
#include "base/thread.h"
#include "base/timeouts.h"

namespace dragon {

Engine::Engine(WorkerSettings settings, const AlgorithmSet& algorithms,
               std::shared_ptr<Storage> storage, Log& log, std::optional<ServerHooks> server)
    : settings_(std::move(settings)),
      storage_(std::move(storage)),
      log_(log),
      server_(std::move(server)),
      workers_(settings_, algorithms, storage_, inbox_),
      coordinator_({settings_.use, settings_.policy, settings_.cross_check, server_.has_value(),
                    random_number(), expected_gpu_abilities(settings_.gpu_settings(algorithms))},
                   Clock::now()),
      loader_(storage_,
              {MemoryPlan(settings_.memory_bytes).loaded_bytes, settings_.descriptors_max / 4},
              {[inbox = inbox_](std::vector<LoaderEvent> events) {
                 inbox->send(event::FromLoader{std::move(events)});
               },
               [inbox = inbox_](const std::string& cause) {
                 inbox->post(event::Fatal{"reading", cause});
               }}) {
  if (server_) workers_.start_gpus_once();
  thread_ = start_thread([this] { run(); });
}

Engine::~Engine() {
  storage_->stop_throttling();
  inbox_->close();
}

JobId Engine::open_job(JobSettings settings, OpenJob job) {
  const std::lock_guard lock(mutex_);
  if (error_) std::rethrow_exception(error_);
  inbox_->send(event::JobOpened{next_job_, std::move(settings)});
  jobs_.emplace(next_job_, std::move(job));
  return next_job_++;
}

void Engine::close_job(JobId job) {
  const std::lock_guard lock(mutex_);
  jobs_.erase(job);
  inbox_->send(event::JobClosed{job});
}

void Engine::run() {
  name_this_thread("engine");
  try {
    for (Clock::time_point next_tick = Clock::now() + kTick; !inbox_->is_closed();) step(next_tick);
  } catch (...) {
    fail(std::current_exception());
  }
}

void Engine::step(Clock::time_point& next_tick) {
  std::vector<Event> events =
      inbox_->take_all(std::min({next_tick, next_poll_, coordinator_.next_wakeup()}));
  if (inbox_->is_closed()) return;
  const Clock::time_point now = Clock::now();
  for (Event& event : events) coordinator_.handle(std::move(event), now);
  events.clear();  // They may hold buffers that the Loader is waiting for.
  coordinator_.advance(now);

  const bool is_tick = now >= next_tick;
  if (is_tick) next_tick = now + kTick;
  // A client should hear that a device is lost before it hears that its requests have failed.
  if (server_) tell_server(is_tick);
  for (Command& command : coordinator_.take_commands())
    std::visit([&](auto& kind) { execute(kind); }, command);
  if (is_tick || now >= next_poll_) next_poll_ = loader_.poll();
  tell_jobs(is_tick);
}

void Engine::fail(const std::exception_ptr& error) {
  // The last warnings often explain the error.
  for (Command& command : coordinator_.take_commands()) {
    if (auto* message = std::get_if<command::LogMessage>(&command)) execute(*message);
  }
  if (server_) server_->on_failure(error);
  const std::lock_guard lock(mutex_);
  error_ = error;
  for (const auto& [id, job] : jobs_)
    job.channel->put([&](JobChannel::Contents& contents) { contents.error = error; });
}

void Engine::tell_server(bool is_tick) {
  const Dispatcher& dispatcher = coordinator_.dispatcher();
  if (!changes_told_ && (!dispatcher.ready() || dispatcher.expects_workers())) return;
  const bool has_changed =
      std::exchange(changes_told_, dispatcher.changes()) != dispatcher.changes();
  if (has_changed || is_tick) server_->on_status(dispatcher.status(), has_changed);
}

// The oldest job is told last: DeviceJobs adds up the statuses of its jobs when its first has one.
void Engine::tell_jobs(bool is_tick) {
  const std::lock_guard lock(mutex_);
  const std::vector<DeviceStats> devices =
      is_tick && !jobs_.empty() ? loader_.stats() : std::vector<DeviceStats>();
  for (const auto& [id, job] : jobs_) {
    if (!coordinator_.has_job(id)) continue;
    const size_t inline_bytes = job.inline_bytes_in_use();
    job.channel->allow_batches(coordinator_.batches_allowed(id, inline_bytes));
    if (!is_tick) continue;
    JobStatus status = coordinator_.status_of(id, inline_bytes);
    status.devices = devices;
    job.channel->put([&](JobChannel::Contents& contents) { contents.status = std::move(status); });
  }
}

// NOLINTNEXTLINE(readability-convert-member-functions-to-static): one of a set of overloads
void Engine::execute(command::RunTask& command) { command.worker->submit(std::move(command.task)); }

void Engine::execute(command::StartGpus& /*command*/) { workers_.start_gpus_once(); }

void Engine::execute(command::LogMessage& command) {
  log_.message(command.subject, command.text,
               command.is_warning ? Log::Level::warning : Log::Level::info);
}

void Engine::execute(command::Load& command) {
  loader_.load(command.job, std::move(command.requests), command.more_may_follow);
  next_poll_ = Clock::time_point::min();
}

void Engine::execute(command::CancelLoads& command) { loader_.cancel(command.first, command.last); }

void Engine::execute(command::StopLoads& command) { loader_.stop(command.job); }

void Engine::execute(command::ExamineFile& command) {
  loader_.examine({command.job, command.file, std::move(command.listed)});
}

void Engine::execute(command::ExcludeFromBudget& command) {
  loader_.exclude_from_budget(command.tasks);
}

void Engine::execute(command::Deliver& command) {
  const std::lock_guard lock(mutex_);
  const auto job = jobs_.find(command.job);
  if (job == jobs_.end()) return;
  job->second.channel->put([&](JobChannel::Contents& contents) {
    if (command.delivery.is_last)
      contents.status.emplace(coordinator_.status_of(command.job, 0)).devices = loader_.stats();
    contents.deliveries.push_back(std::move(command.delivery));
  });
}

void Engine::execute(command::AnswerTask& command) {
  server_.value().on_answer(std::move(command));
}

}  // namespace dragon
