#include "engine/schedule/scheduler.h"

#include <algorithm>

#include "base/limits.h"

namespace dragon {
namespace {

constexpr Clock::time_point kNever = Clock::time_point::max();

Question question_for(const Task& task, u64 bytes_left = 0) {
  return {task.bytes, task.demands.long_messages, task.chain_bytes, bytes_left};
}

// If `a` has to wait, so has `b`, and the workers need not be looked through again.
bool is_no_harder(const Task& a, const Task& b) {
  return a.demands.algorithms == b.demands.algorithms && a.bytes <= b.bytes &&
         a.demands.long_messages == b.demands.long_messages && a.chain_bytes <= b.chain_bytes &&
         a.demands.library_state == b.demands.library_state;
}

}  // namespace

void Scheduler::add_worker(WorkerId id, const WorkerInfo& info, Role role) {
  if (id == accounts_.size()) {
    accounts_.emplace_back(id, info, role);
  } else {
    accounts_.at(id) = Account(id, info, role);
  }
  if (info.kind == WorkerKind::cpu) cpu_ = id;
}

void Scheduler::remove_worker(WorkerId id) {
  for (const TaskId task : accounts_.at(id).close()) set_back(task, id, Setback::loss);
  for (auto next = line_.begin(); next != line_.end();) {
    Job& job = jobs_.at((next++)->second);
    if (job.only == id) abandon(job, id, Setback::loss);
  }
}

bool Scheduler::has_regular_worker() const {
  return std::any_of(accounts_.begin(), accounts_.end(), [](const Account& account) {
    return account.is_alive() && account.role() == Role::regular;
  });
}

bool Scheduler::leans_on_servers() const {
  constexpr double kGoodPart = 0.05;
  if (!regular_cpu() || policy_.strategy != Strategy::earliest_finish) return true;
  double local = 0;
  double remote = 0;
  for (const Account& account : accounts_) {
    const bool is_remote = account.kind() == WorkerKind::remote;
    if (!account.is_alive() || (is_remote && cost_max() > 0 && account.cost() > cost_max()))
      continue;
    if (is_remote && account.speed() == 0 && account.held() == 0) return true;
    (is_remote ? remote : local) += account.speed();
  }
  return remote > kGoodPart * local;
}

bool Scheduler::wants_tasks() const { return line_.size() < limits::kWaitingTasksMax; }

void Scheduler::add_task(TaskPtr task, std::optional<WorkerId> only) {
  const TaskId id = task->id;
  put_in_line(jobs_.emplace(id, Job{std::move(task), only}).first->second);
}

TaskPtr Scheduler::complete(WorkerId id, const TaskResult& result, Clock::time_point now) {
  Account& account = accounts_.at(id);
  if (!account.holds(result.task)) return nullptr;
  account.finish(result.task, result.processor_time, now);
  auto job = jobs_.extract(result.task);
  if (job.empty()) return nullptr;
  take_out_of_line(job.mapped());
  return std::move(job.mapped().task);
}

bool Scheduler::fail(WorkerId id, TaskId task, Setback setback, Clock::time_point now) {
  Account& account = accounts_.at(id);
  if (!account.holds(task)) return false;
  account.give_back(task, now);
  set_back(task, id, setback);
  return true;
}

void Scheduler::abandon_waiting(WorkerId last) {
  while (!line_.empty()) abandon(jobs_.at(line_.begin()->second), last, Setback::loss);
}

std::vector<Scheduler::Assignment> Scheduler::decide(Clock::time_point now, u64 bytes_left) {
  std::vector<Assignment> decisions;
  const bool review = now >= next_review();
  if (review) pass_deadlines(now);
  give_out_waiting(now, bytes_left, decisions);
  if (review && line_.empty()) copy_stragglers(now, decisions);
  if (review) last_review_ = now;
  return decisions;
}

Clock::time_point Scheduler::next_review() const {
  return accounts_.size() < 2 || jobs_.empty() ? kNever : last_review_ + limits::kReviewInterval;
}

void Scheduler::put_in_line(Job& job) {
  if (!job.in_line) job.in_line = line_.emplace(job.task->place(), job.task->id);
}

void Scheduler::take_out_of_line(Job& job) {
  if (job.in_line) line_.erase(*std::exchange(job.in_line, {}));
}

void Scheduler::set_back(TaskId task, WorkerId worker, Setback setback) {
  constexpr std::array kLimits{limits::kTaskFailuresMax, limits::kTaskLossesMax,
                               limits::kTaskMishapsMax};
  const auto found = jobs_.find(task);
  if (found == jobs_.end()) return;
  Job& job = found->second;
  std::erase(job.holders, worker);
  job.let_down_by.push_back(worker);

  // The loss of a spare copy uses up no try.
  const auto kind = static_cast<size_t>(setback);
  if (job.holders.empty() && ++job.setbacks[kind] >= kLimits[kind]) {
    if (job.only || (!regular_cpu() && !has_untried_worker(job)))
      return abandon(job, worker, setback);
    job.only = regular_cpu();
  }
  // Any other holder is late, or it would not have been given out again.
  put_in_line(job);
  job.due = last_review_;
}

bool Scheduler::has_untried_worker(const Job& job) const {
  for (WorkerId id = 0; id < accounts_.size(); ++id) {
    const Account& account = accounts_[id];
    if (account.role() == Role::regular && account.is_able(*job.task) && job.setbacks_on(id) == 0)
      return true;
  }
  return false;
}

void Scheduler::abandon(Job& job, WorkerId worker, Setback setback) {
  take_out_of_line(job);
  abandoned_.push_back({job.task, setback, worker});
  jobs_.erase(abandoned_.back().task->id);
}

void Scheduler::give_out_waiting(Clock::time_point now, u64 bytes_left,
                                 std::vector<Assignment>& decisions) {
  std::vector<const Job*> kept_waiting;
  for (auto next = line_.begin(); next != line_.end();) {
    Job& job = jobs_.at((next++)->second);
    const bool is_ordinary = job.holders.empty() && job.let_down_by.empty();
    if (is_ordinary && std::any_of(kept_waiting.begin(), kept_waiting.end(), [&](const Job* other) {
          return other->only == job.only && is_no_harder(*other->task, *job.task);
        })) {
      continue;
    }
    const std::span<const Candidate> candidates = find_candidates(job, now);
    // With one worker to choose from, there is no place for a strategy.
    const Candidate* worker = choose(job.only ? Policy{Strategy::least_loaded} : policy_,
                                     candidates, question_for(*job.task, bytes_left));
    if (worker != nullptr) {
      decisions.push_back(assign(job, *worker, now));
    } else if (is_ordinary) {
      kept_waiting.push_back(&job);
    }
  }
}

std::span<const Candidate> Scheduler::find_candidates(const Job& job, Clock::time_point now) {
  const Task& task = *job.task;
  const double cost_limit = job.only ? 0 : cost_max();
  // Written in place: with many workers, this loop is most of a decision.
  candidates_.resize(accounts_.size());
  auto end = candidates_.begin();
  bool any_able = false;
  const auto consider = [&](std::span<const Account> accounts, bool any_role) {
    for (const Account& account : accounts) {
      if ((account.role() != Role::regular && !any_role) || !account.is_able(task)) continue;
      any_able = true;
      if (!account.is_overdue() && (job.holders.empty() || !account.holds(task.id)))
        *end++ = account.as_candidate(task, cost_limit, now);
    }
  };

  if (job.only) {
    consider({&accounts_[*job.only], 1}, true);
  } else {
    consider(accounts_, false);
    if (!any_able && cpu_ && has_regular_worker()) consider({&accounts_[*cpu_], 1}, true);
  }
  // The task waits for the workers that have let it down least often, however slow or busy they
  // are. Otherwise a fast server that keeps dropping its connection would use up all its tries.
  if (!job.let_down_by.empty() && end != candidates_.begin()) {
    const auto setbacks = [&](const Candidate& worker) { return job.setbacks_on(worker.id); };
    const size_t fewest =
        setbacks(*std::ranges::min_element(candidates_.begin(), end, {}, setbacks));
    end = std::remove_if(candidates_.begin(), end,
                         [&](const Candidate& worker) { return setbacks(worker) != fewest; });
  }
  return {candidates_.begin(), end};
}

void Scheduler::pass_deadlines(Clock::time_point now) {
  for (Account& account : accounts_) {
    for (const TaskId id : account.pass_deadlines(now)) {
      const auto job = jobs_.find(id);
      if (job != jobs_.end() && job->second.holders.size() < limits::kTaskCopiesMax)
        put_in_line(job->second);
    }
  }
}

// A task that is late is taken to need as long again as it is late by.
void Scheduler::copy_stragglers(Clock::time_point now, std::vector<Assignment>& decisions) {
  std::vector<const Account*> idle;
  for (const Account& account : accounts_) {
    if (account.role() == Role::regular && account.is_idle()) idle.push_back(&account);
  }
  if (idle.empty()) return;

  std::vector<std::pair<double, TaskId>> stragglers;
  for (const auto& [id, job] : jobs_) {
    if (!job.holders.empty() && job.due != kNever && job.holders.size() < limits::kTaskCopiesMax)
      stragglers.emplace_back(std::abs(Seconds(job.due - now).count()), id);
  }
  std::sort(stragglers.rbegin(), stragglers.rend());

  for (const auto& [seconds_left, id] : stragglers) {
    Job& job = jobs_.at(id);
    const Question question = question_for(*job.task);
    std::optional<Candidate> best;
    // The copy should win clearly, or it is only waste.
    double best_seconds =
        std::min(seconds_left / 1.5, seconds_left - Seconds(limits::kStragglerGainMin).count());
    bool any_could = false;
    for (const Account* account : idle) {
      if (!account->is_able(*job.task) || account->holds(id)) continue;
      const Candidate worker = account->as_candidate(*job.task, 0, now);
      any_could = true;
      const double seconds = worker.is_timed() ? seconds_to_finish(worker, question)
                                               : Seconds(limits::kReviewInterval).count();
      if (!worker.has_room || seconds >= best_seconds) continue;
      best = worker;
      best_seconds = seconds;
    }
    if (best) {
      decisions.push_back(assign(job, *best, now));
    } else if (any_could) {
      return;
    }
  }
}

Scheduler::Assignment Scheduler::assign(Job& job, const Candidate& worker, Clock::time_point now) {
  const Question question = question_for(*job.task);
  Account& account = accounts_[worker.id];
  take_out_of_line(job);

  retries_ += std::exchange(job.was_given_out, true) ? 1 : 0;
  // A worker that has missed turns does not get them back.
  turn_ = std::max(turn_, worker.turn);
  account.set_turn(turn_ + turn_taken(policy_, worker, question));

  Clock::time_point deadline = job.due = kNever;
  if (account.kind() != WorkerKind::cpu && !job.only) {
    // Nothing is expected of a worker that has not been timed, and its deadline is a mild one.
    constexpr double kSlowLink = 5e6;
    Candidate slow = worker;
    slow.speed = worker.is_timed() ? worker.speed : kSlowLink;
    const Seconds expected(seconds_to_finish(slow, question));
    job.due = worker.is_timed() ? now + ticks(expected) : now;
    deadline = now + ticks(limits::kDeadlineFactor * expected) + limits::kDeadlineGrace;
  }
  account.take(*job.task, !job.holders.empty(), now, deadline);
  job.holders.push_back(worker.id);
  return {worker.id, job.task};
}

double Scheduler::cost_max() const {
  return policy_.processors_are_scarce && regular_cpu()
             ? limits::kWorthwhileCost * accounts_[*cpu_].cost()
             : 0;
}

std::optional<WorkerId> Scheduler::regular_cpu() const {
  return cpu_ && accounts_[*cpu_].role() == Role::regular ? cpu_ : std::nullopt;
}

}  // namespace dragon
