#include "tools/serve/request_queue.h"

#include <algorithm>

#include "base/error.h"
#include "base/limits.h"

namespace dragon::serve {

RequestQueue::RequestQueue(net::Loop& loop, const WorkerSettings& settings, ServerState& state,
                           Log& log, OnChange on_change)
    : loop_(loop),
      state_(state),
      on_change_(std::move(on_change)),
      engine_(settings, protocol::network_algorithms(),
              std::make_shared<Storage>(Root(), StorageSettings{settings.readers, true, true}), log,
              Engine::ServerHooks{std::bind_front(&RequestQueue::answer, this),
                                  std::bind_front(&RequestQueue::publish, this),
                                  [&loop](const std::exception_ptr& error) {
                                    loop.post([error] { std::rethrow_exception(error); });
                                  }}) {}

// Start-time fair queuing: a task's tag is the number of bytes that its client has been served,
// divided by the weight of its priority. Tasks run in the order of their tags.
void RequestQueue::submit(protocol::Request request, Client& client, Reply reply) {
  constexpr u64 kSpanOverheadBytes = 4 * kKiB;
  constexpr std::array<u64, 3> kWeights{1, 4, 16};
  Task& task = request.task;
  std::unique_lock lock(mutex_);
  const u64 tag = std::max(client.finish_tag, virtual_time_);
  client.finish_tag = tag + (task.requirements.bytes + task.spans.size() * kSpanOverheadBytes) /
                                kWeights.at(static_cast<size_t>(client.priority.load()));
  task.recipe = recipes_.intern(*task.recipe);
  lock.unlock();

  task.rank = {tag, 0};
  ++state_.metrics().requests_unanswered;
  engine_.submit(
      {std::move(task),
       request.device == protocol::kAnyDevice ? std::optional<WorkerId>() : request.device,
       Pending{request.id, tag, std::move(reply)}});
}

void RequestQueue::answer(command::AnswerTask answer) {
  --state_.metrics().requests_unanswered;
  auto pending = std::any_cast<Pending>(std::move(answer.cookie));
  if (auto* success = std::get_if<TaskSuccess>(&answer.outcome)) {
    std::unique_lock lock(mutex_);
    virtual_time_ = std::max(virtual_time_, pending.tag);
    lock.unlock();
    // The request's data is freed first, since the reply releases the memory that was reserved.
    RecipePtr recipe = std::exchange(success->task, {})->recipe;
    return pending.reply(Success{static_cast<protocol::DeviceId>(success->worker),
                                 std::move(recipe), std::move(success->result)});
  }
  const auto& [kind, cause] = std::get<TaskFailure>(answer.outcome);
  const protocol::ErrorMessage error{
      kind == TaskFailure::Kind::worker_lost   ? protocol::ErrorCode::device_lost
      : kind == TaskFailure::Kind::unsupported ? protocol::ErrorCode::refused
                                               : protocol::ErrorCode::failed,
      cause, pending.request};
  // Posted to the main loop, so that it follows the CAPABILITIES that announce a lost device.
  loop_.post([reply = std::move(pending.reply), error] { reply(error); });
}

void RequestQueue::publish(const PoolStatus& status, bool has_changed) {
  std::vector<protocol::DeviceStatus> devices;
  const std::vector<WorkerStats>& workers = status.workers;
  for (WorkerId id = 0; id < std::min(workers.size(), limits::kDevicesMax); ++id) {
    const WorkerStats& worker = workers[id];
    if (worker.role != Role::regular) continue;
    protocol::DeviceStatus device{.id = static_cast<protocol::DeviceId>(id),
                                  .kind = worker.info.kind,
                                  .name = worker.info.name,
                                  .fault = worker.is_alive ? "" : worker.last_error,
                                  .abilities = worker.info.abilities,
                                  .memory_bytes = 2 * state_.budget().share_bytes(),
                                  .memory_bytes_used = state_.budget().bytes_in_use(),
                                  .queued = static_cast<u32>(worker.queued),
                                  .bytes_done = worker.bytes,
                                  .blocks_done = worker.tasks,
                                  .errors = worker.errors};
    device.abilities.algorithms &= protocol::network_algorithms();
    if (worker.info.kind == WorkerKind::remote) {
      device.kind = worker.info.remote_kind;
      device.route = worker.info.route;
      device.memory_bytes = worker.info.memory_bytes;
      device.memory_bytes_used = worker.queued_bytes;
    } else if (device.kind == WorkerKind::gpu) {
      const GpuSensors::SensorValues values =
          sensors_.try_emplace(id, worker.info.uuid).first->second.latest();
      device.memory_bytes = worker.info.memory_bytes;
      device.memory_bytes_used = values.memory_bytes_used;
      device.utilisation_percent = values.utilisation_percent;
      device.celsius = values.celsius;
    }
    devices.push_back(std::move(device));
  }
  std::vector<std::string> warnings;
  for (const auto& [name, cause] : status.absent) {
    if (warnings.size() < limits::kConfigListItemsMax)
      warnings.emplace_back(Error(name, cause).what());
  }
  state_.publish(std::move(devices), std::move(warnings));
  if (has_changed) loop_.post([on_change = on_change_, status] { on_change(status); });
}

}  // namespace dragon::serve
