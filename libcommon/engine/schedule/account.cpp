#include "engine/schedule/account.h"

#include <algorithm>

#include "base/limits.h"

namespace dragon {

Account::Account(WorkerId id, const WorkerInfo& info, Role role)
    : id_(id),
      kind_(info.kind),
      role_(role),
      abilities_(info.abilities),
      latency_(info.latency.count()) {}

void Account::take(const Task& task, bool is_spare_copy, Clock::time_point now,
                   Clock::time_point deadline) {
  if (held_.empty()) speed_meter_.resume(now);
  // Even an empty file takes some time.
  const Holding holding{std::max<u64>(task.bytes, 1), task.demands.long_messages, is_spare_copy,
                        now, deadline};
  held_.emplace(task.id, holding);
  held_long_ += holding.is_long ? 1 : 0;
  spare_copies_ += is_spare_copy ? 1 : 0;
  held_bytes_ += holding.bytes;
  last_taken_ = now;
}

void Account::finish(TaskId task, Seconds processor_time, Clock::time_point now) {
  const Holding holding = release(task);
  speed_meter_.record(holding.bytes, now);
  speed_ = speed_meter_.bytes_per_second().value_or(0);
  if (holding.is_long) chain_meter_.record(holding.bytes, now - holding.since);
  chain_time_ = chain_meter_.seconds_per_byte();
  // The first few tasks, or megabytes, also pay for fresh memory and cold caches.
  const bool was_warm = finished_ >= 2;
  finished_ += divide_up(holding.bytes, limits::kShippedTaskBytes);
  if (was_warm) cost_meter_.record(holding.bytes, processor_time);
  if (was_warm && finished_ >= 5) cost_ = cost_meter_.seconds_per_byte();
}

void Account::give_back(TaskId task, Clock::time_point now) {
  release(task);
  error_forgotten_ = now + limits::kErrorMemory;
}

std::vector<TaskId> Account::pass_deadlines(Clock::time_point now) {
  std::vector<TaskId> late;
  for (auto& [task, holding] : held_) {
    if (holding.deadline > now) continue;
    holding.deadline = Clock::time_point::max();
    late.push_back(task);
    overdue_ = true;
    error_forgotten_ = now + limits::kErrorMemory;
  }
  return late;
}

std::vector<TaskId> Account::close() {
  std::vector<TaskId> tasks;
  for (const auto& [task, holding] : held_) tasks.push_back(task);
  for (const TaskId task : tasks) release(task);
  alive_ = false;
  return tasks;
}

Account::Holding Account::release(TaskId task) {
  const Holding holding = held_.extract(task).mapped();
  held_long_ -= holding.is_long ? 1 : 0;
  spare_copies_ -= holding.is_spare_copy ? 1 : 0;
  held_bytes_ -= holding.bytes;
  overdue_ = false;
  return holding;
}

}  // namespace dragon
