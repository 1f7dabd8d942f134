#include "engine/schedule/worker_state.h"

#include <algorithm>

#include "model/task.h"

namespace dragon {
namespace {

// How long an error counts against a worker.
constexpr std::chrono::seconds kErrorMemory{10};

}  // namespace

WorkerState::WorkerState(WorkerId id, const WorkerInfo& info, Role role)
    : id_(id),
      kind_(info.kind),
      role_(role),
      abilities_(info.abilities),
      latency_(info.latency.count()),
      threads_(info.threads) {}

void WorkerState::take(const TaskPtr& task, bool is_spare_copy, Clock::time_point now,
                       Clock::time_point deadline) {
  if (held_.empty()) speed_meter_.resume(now);
  const HeldTask held_task{task, is_spare_copy, now, deadline};
  held_.emplace(task->id, held_task);
  held_long_ += held_task.is_long() ? 1 : 0;
  spare_copies_ += is_spare_copy ? 1 : 0;
  held_bytes_ += held_task.bytes();
  last_taken_ = now;
}

void WorkerState::finish(TaskId task, Seconds processor_time, Clock::time_point now) {
  const HeldTask held_task = release(task);
  speed_meter_.record(held_task.bytes(), now);
  speed_ = speed_meter_.bytes_per_second().value_or(0);
  if (held_task.is_long()) chain_meter_.record(held_task.bytes(), now - held_task.since);
  chain_time_ = chain_meter_.seconds_per_byte();
  // Ignore the first few tasks or megabytes, which also pay for page faults and cold caches.
  const bool was_warm = finished_ >= 2;
  finished_ += divide_up(held_task.bytes(), kRemoteTaskBytes);
  if (was_warm) cost_meter_.record(held_task.bytes(), processor_time);
  if (was_warm && finished_ >= 5) cost_ = cost_meter_.seconds_per_byte();
}

void WorkerState::give_back(TaskId task, Clock::time_point now) {
  release(task);
  error_forgotten_ = now + kErrorMemory;
}

std::vector<TaskPtr> WorkerState::pass_deadlines(Clock::time_point now) {
  std::vector<TaskPtr> late;
  for (auto& [id, held_task] : held_) {
    if (held_task.deadline > now) continue;
    held_task.deadline = Clock::time_point::max();
    late.push_back(held_task.task);
    overdue_ = true;
    error_forgotten_ = now + kErrorMemory;
  }
  return late;
}

std::vector<TaskPtr> WorkerState::close() {
  std::vector<TaskPtr> tasks;
  while (!held_.empty()) tasks.push_back(release(held_.begin()->first).task);
  alive_ = false;
  return tasks;
}

WorkerState::HeldTask WorkerState::release(TaskId task) {
  HeldTask held_task = std::move(held_.extract(task).mapped());
  held_long_ -= held_task.is_long() ? 1 : 0;
  spare_copies_ -= held_task.is_spare_copy ? 1 : 0;
  held_bytes_ -= held_task.bytes();
  overdue_ = false;
  return held_task;
}

}  // namespace dragon
