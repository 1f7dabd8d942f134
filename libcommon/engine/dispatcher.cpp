#include "engine/dispatcher.h"

#include <algorithm>

#include "base/check.h"
#include "base/error.h"
#include "base/text.h"
#include "base/timeouts.h"

namespace dragon {
namespace {

// Log at most this many of a worker's errors. The rest are only counted.
constexpr u64 kWorkerWarningsMax = 10;

}  // namespace

Dispatcher::Dispatcher(const DispatchSettings& settings, std::vector<Command>& commands)
    : commands_(commands),
      is_server_(settings.is_server),
      use_(settings.use),
      awaited_(settings.use),
      scheduler_(settings.policy),
      cross_check_(settings.cross_check, settings.seed) {}

std::optional<TaskFailure> Dispatcher::refusal(WorkerId id, const Task& task) const {
  using enum TaskFailure::Kind;
  if (id >= members_.size() || stats_of(id).role != Role::regular)
    return TaskFailure{worker_lost, "there is no such device"};
  if (!stats_of(id).is_alive) return TaskFailure{worker_lost, stats_of(id).last_error};
  if (!scheduler_.is_able(id, task)) return TaskFailure{unsupported, "the device cannot do that"};
  return {};
}

void Dispatcher::add_task(TaskPtr task, std::optional<WorkerId> only) {
  if (task->is_recheck) only = cpu_;
  scheduler_.add_task(std::move(task), only);
}

void Dispatcher::cancel(JobId job) {
  scheduler_.cancel(job);
  cross_check_.cancel(job);
}

bool Dispatcher::dispatch(Clock::time_point now, u64 bytes_left) {
  if (first_server_joined_ && now - *first_server_joined_ >= timeouts().other_servers)
    awaited_.erase(WorkerKind::remote);
  if (!ready() || members_.empty()) return false;
  if (scheduler_.idle()) {
    // A worker may still hold tasks that others have answered, and with them the Loader's memory.
    scheduler_.pass_deadlines(now);
    return false;
  }

  const std::vector<Scheduler::Assignment> decisions = scheduler_.decide(now, bytes_left);
  for (const auto& [id, task] : decisions)
    commands_.emplace_back(command::RunTask{members_[id].worker, task});
  if (decisions.empty() && !expects_workers() && !scheduler_.has_regular_worker() &&
      scheduler_.state_of(cpu_).held() == 0) {
    if (!is_server_) throw WorkerError("workers", "none is left, so the output is incomplete");
    scheduler_.abandon_waiting(last_withdrawn_);
  }
  return !decisions.empty();
}

std::optional<TaskSuccess> Dispatcher::handle(WorkerEvent event, Clock::time_point now) {
  return std::visit(
      [&]<class Kind>(Kind& kind) -> std::optional<TaskSuccess> {
        if constexpr (std::is_same_v<Kind, event::Finished>) {
          return receive(kind, now);
        } else {
          note(kind, now);
          return {};
        }
      },
      event);
}

PoolStatus Dispatcher::status() const {
  PoolStatus status{.absent = absent_, .retries = scheduler_.retries()};
  for (WorkerId id = 0; id < members_.size(); ++id) {
    WorkerStats& stats = status.workers.emplace_back(members_[id].stats);
    const WorkerState& state = scheduler_.state_of(id);
    stats.bytes_sent = members_[id].worker->bytes_sent();
    stats.gpu = members_[id].worker->gpu_stats();
    stats.is_late = state.is_overdue();
    stats.queued = state.held();
    stats.queued_bytes = state.held_bytes();
  }
  return status;
}

std::optional<TaskSuccess> Dispatcher::receive(event::Finished& event, Clock::time_point now) {
  const WorkerId id = ids_.at(event.worker);
  members_[id].stats.processor_time += event.result.processor_time;
  TaskPtr task = scheduler_.complete(id, event.result, now);
  if (!task) return {};
  CHECK(event.result.spans.size() == task->spans.size());

  if (cross_check_.is_check(task->id)) {
    CrossCheck::Verdict verdict = cross_check_.judge(std::move(event.result));
    if (cross_check_.is_verified(verdict.suspect))
      scheduler_.set_unverified(verdict.suspect, false);
    if (verdict.wrong_about) ban_worker(verdict.suspect, *verdict.wrong_about);
    if (verdict.unread) {
      count_error(verdict.suspect, verdict.unread->error.text(),
                  "; the CPU has read " + verdict.unread->path + " instead");
    }
    // The statistics credit the checked worker only if the CPU has confirmed its result.
    return accept(verdict.wrong_about || verdict.unread ? id : verdict.suspect,
                  std::move(verdict.task), std::move(verdict.result));
  }
  if (members_[id].stats.info.kind != WorkerKind::cpu) {
    if (TaskPtr check = cross_check_.intercept(id, task, event.result)) {
      scheduler_.add_task(std::move(check), cpu_);
      return {};
    }
  }
  return accept(id, std::move(task), std::move(event.result));
}

TaskSuccess Dispatcher::accept(WorkerId id, TaskPtr task, TaskResult result) {
  if (task->is_recheck) return {std::move(task), std::move(result), id};
  WorkerStats& stats = members_[id].stats;
  stats.tasks += std::ranges::all_of(result.spans, &SpanResult::missed_cache) ? 0 : 1;
  for (size_t i = 0; i < task->spans.size(); ++i) {
    const Span& span = task->spans[i];
    stats.bytes += span.rescan_spec || result.spans[i].input_error ? 0 : span.length;
  }
  return {std::move(task), std::move(result), id};
}

void Dispatcher::count_error(WorkerId id, const std::string& cause,
                             const std::string& consequence) {
  WorkerStats& stats = members_[id].stats;
  ++stats.errors;
  if (std::exchange(stats.last_error, cause) != cause && stats.errors <= kWorkerWarningsMax)
    log({stats.info.name, cause + consequence});
}

void Dispatcher::ban_worker(WorkerId id, const File& file) {
  const std::string cause =
      "it returned a wrong digest" + (file.path.empty() ? "" : " for " + file.path);
  if (!is_server_ && cross_check_.was_trusted(id)) {
    throw WrongResultsError(
        members_[id].stats.info.name,
        cause + ", and others of its results have been used; discard the output");
  }
  if (!std::exchange(members_[id].stats.is_banned, true)) withdraw(id, cause);
}

void Dispatcher::withdraw(WorkerId id, const std::string& cause) {
  WorkerStats& stats = members_[id].stats;
  stats.is_alive = false;
  ++changes_;
  ++stats.errors;
  stats.last_error = cause;
  last_withdrawn_ = id;
  scheduler_.remove_worker(id);
  log({stats.info.name,
       cause + (scheduler_.has_regular_worker() ? "; its work goes to the others" : "")});
}

void Dispatcher::note(const event::Joined& event, Clock::time_point now) {
  const auto [entry, is_new] = ids_.emplace(event.worker, members_.size());
  const WorkerId id = entry->second;
  if (is_new) members_.push_back({event.worker, {}});
  if (members_[id].stats.is_banned) return;

  const WorkerKind kind = event.info.kind;
  WorkerStats& stats = members_[id].stats;
  stats.info = event.info;
  stats.role = use_.empty() || use_.contains(kind) ? Role::regular : Role::reserve;
  stats.is_alive = true;
  ++changes_;
  scheduler_.add_worker(id, event.info, stats.role);
  cross_check_.check_until_verified(id);
  scheduler_.set_unverified(id, kind == WorkerKind::gpu);
  std::erase_if(absent_,
                [&](const auto& server) { return is_beneath(stats.info.name, server.first); });
  if (kind == WorkerKind::cpu) cpu_ = id;
  if (kind == WorkerKind::remote && !first_server_joined_) first_server_joined_ = now;
  if (!is_new) log({stats.info.name, "it is back", /*is_warning=*/false});
}

void Dispatcher::note(const event::Failed& event, Clock::time_point now) {
  const WorkerId id = ids_.at(event.worker);
  if (scheduler_.fail(id, event.task, event.reason, now))
    count_error(id, event.cause, "; the block is tried again");
}

void Dispatcher::note(const event::Lost& event, Clock::time_point /*now*/) {
  const WorkerId id = ids_.at(event.worker);
  // The CPU cannot be replaced: some tasks can run nowhere else.
  if (id == cpu_) throw WorkerError(members_[id].stats.info.name, event.cause);
  if (members_[id].stats.is_alive) withdraw(id, event.cause);
}

void Dispatcher::note(const event::Rejected& event, Clock::time_point /*now*/) {
  log({event.name, event.cause + "; it is not used"});
  const auto is_its_device = [&](const Member& member) {
    return is_beneath(member.stats.info.name, event.name);
  };
  if (std::ranges::none_of(members_, is_its_device)) absent_[event.name] = event.cause;
}

void Dispatcher::note(const event::Notice& event, Clock::time_point /*now*/) {
  log({event.subject, event.text});
}

void Dispatcher::note(const event::Fatal& event, Clock::time_point /*now*/) {
  throw WorkerError(event.subject, event.cause);
}

void Dispatcher::note(const event::SearchBegan& event, Clock::time_point /*now*/) {
  expected_.insert(event.kind);
}

void Dispatcher::note(const event::SearchEnded& event, Clock::time_point /*now*/) {
  const bool found = std::any_of(members_.begin(), members_.end(), [&](const Member& member) {
    return member.stats.info.kind == event.kind;
  });
  expected_.erase(event.kind);
  // A gateway keeps retrying its servers, which may start after it does.
  const bool may_come = is_server_ && event.kind == WorkerKind::remote;
  if (awaited_.erase(event.kind) != 0 && !found && !may_come)
    throw WorkerError("--use " + std::string(name_of(event.kind)), event.absence);
  if (event.kind == WorkerKind::gpu && !found && (is_server_ || event.needs_warning))
    log({"No GPU", event.absence, event.needs_warning});
}

}  // namespace dragon
