#include "tools/serve/request_queue.h"

#include <algorithm>

#include "base/error.h"
#include "base/random.h"

namespace dragon::serve {

// A GPU's threads may outlive the dispatcher, and the loop.
class RequestQueue::Events final : public WorkerEvents,
                                   public std::enable_shared_from_this<Events> {
 public:
  explicit Events(RequestQueue& request_queue) : request_queue_(&request_queue) {}

  void post(WorkerEvent event) override {
    const std::lock_guard lock(mutex_);
    if (request_queue_ == nullptr) return;
    request_queue_->loop_.post([self = shared_from_this(), event = std::move(event)]() mutable {
      if (self->request_queue_ != nullptr) self->request_queue_->handle(std::move(event));
    });
  }

  void detach() {
    const std::lock_guard lock(mutex_);
    request_queue_ = nullptr;
  }

 private:
  std::mutex mutex_;
  RequestQueue* request_queue_;
};

RequestQueue::RequestQueue(net::Loop& loop, const WorkerSettings& settings, ServerState& state,
                           Log& log, std::function<void()> on_change)
    : loop_(loop),
      state_(state),
      memory_bytes_(2 * state.budget().share_bytes()),
      on_change_(std::move(on_change)),
      events_(std::make_shared<Events>(*this)),
      workers_(settings, protocol::network_algorithms(),
               std::make_shared<Storage>(Root(), StorageSettings{settings.readers, true, true}),
               events_),
      dispatcher_(settings, Dispatcher::Term::service, random_number(), log),
      review_(loop, [this] { dispatch(); }),
      publication_(loop, [this] { publish(); }) {
  workers_.start_gpus_once();
  publication_.every(limits::kTick);
  // This comes after whatever the providers have said while starting.
  loop.post([this] {
    has_started_ = true;
    announce_changes();
  });
}

RequestQueue::~RequestQueue() { events_->detach(); }

// Start-time fair queuing: a task's tag is how many bytes its client has had, over the weight of
// its priority, and every queue on the way to a device is in the order of Task::place().
void RequestQueue::submit(protocol::Request request, Client& client, Reply reply) {
  Task& task = request.task;
  const std::optional<WorkerId> device = request.device == protocol::kAnyDevice
                                             ? std::nullopt
                                             : std::optional<WorkerId>(request.device);
  if (device && !dispatcher_.offers(*device))
    return reply(protocol::ErrorMessage{
        protocol::ErrorCode::device_lost,
        dispatcher_.why_withdrawn(*device).value_or("there is no such device"), request.id});
  if (device && !dispatcher_.is_able(*device, task))
    return reply(protocol::ErrorMessage{protocol::ErrorCode::refused, "the device cannot do that",
                                        request.id});

  constexpr u64 kSpanOverheadBytes = 4 * kKiB;
  const u64 tag = std::max(client.finish_tag, virtual_time_);
  constexpr std::array<u64, 3> kWeights{1, 4, 16};
  client.finish_tag = tag + (task.requirements.bytes + task.spans.size() * kSpanOverheadBytes) /
                                kWeights.at(static_cast<size_t>(client.priority.load()));
  task.id = next_task_++;
  task.recipe = intern(task.recipe);
  task.spans.front().attempt.file = tag;
  pending_.emplace(task.id, Pending{request.id, tag, std::move(reply)});
  dispatcher_.add_task(std::make_shared<const Task>(std::move(task)), device);
  dispatch();
}

void RequestQueue::handle(WorkerEvent event) {
  std::optional<Dispatcher::Answer> answer = dispatcher_.handle(std::move(event), Clock::now());
  announce_changes();

  if (answer) {
    const Pending pending = std::move(pending_.extract(answer->task->id).mapped());
    virtual_time_ = std::max(virtual_time_, pending.tag);
    pending.reply(Success{static_cast<protocol::DeviceId>(answer->worker), answer->task->recipe,
                          std::move(answer->result)});
  }
  dispatch();
}

void RequestQueue::announce_changes() {
  const bool is_ready =
      state_.is_ready() || (has_started_ && dispatcher_.ready() && !dispatcher_.expects_workers());
  if (!is_ready ||
      std::exchange(changes_announced_, dispatcher_.changes()) == dispatcher_.changes())
    return;
  publish();
  on_change_();
}

void RequestQueue::dispatch() {
  const Clock::time_point now = Clock::now();
  // More may always come, so no worker is too slow to be used.
  dispatcher_.dispatch(now, kEndless);
  for (const Scheduler::Abandoned& abandoned : dispatcher_.take_abandoned()) {
    const Pending pending = std::move(pending_.extract(abandoned.task->id).mapped());
    pending.reply(protocol::ErrorMessage{
        abandoned.reason == RetryReason::worker_lost ? protocol::ErrorCode::device_lost
                                                     : protocol::ErrorCode::failed,
        dispatcher_.stats().at(abandoned.worker).last_error, pending.request});
  }
  if (dispatcher_.next_review() != Clock::time_point::max())
    review_.once(dispatcher_.next_review() - now);
}

void RequestQueue::publish() {
  std::vector<protocol::DeviceStatus> devices;
  const std::vector<WorkerStats> workers = dispatcher_.stats();
  for (WorkerId id = 0; id < std::min(workers.size(), limits::kDevicesMax); ++id) {
    const WorkerStats& worker = workers[id];
    if (worker.role != Role::regular) continue;
    protocol::DeviceStatus device{.id = static_cast<protocol::DeviceId>(id),
                                  .kind = worker.info.kind,
                                  .name = worker.info.name,
                                  .fault = worker.is_alive ? "" : worker.last_error,
                                  .abilities = worker.info.abilities,
                                  .memory_bytes = memory_bytes_,
                                  .memory_bytes_used = state_.budget().bytes_in_use(),
                                  .queued = static_cast<u32>(worker.queued),
                                  .bytes_done = worker.bytes,
                                  .blocks_done = worker.tasks,
                                  .errors = worker.errors};
    device.abilities.algorithms &= protocol::network_algorithms();
    if (worker.info.kind == WorkerKind::remote) {
      device.kind = worker.info.kind_there;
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
  for (const auto& [name, cause] : dispatcher_.absent()) {
    if (warnings.size() < limits::kConfigListItemsMax)
      warnings.emplace_back(Error(name, cause).what());
  }
  state_.publish(std::move(devices), std::move(warnings));
  state_.metrics().requests_unanswered = pending_.size();
}

// Tasks share a thread's lanes only if they share the very same recipe.
RecipePtr RequestQueue::intern(const RecipePtr& recipe) {
  std::erase_if(recipes_, [](const RecipePtr& known) { return known.use_count() == 1; });
  for (const RecipePtr& known : recipes_) {
    if (known->specs == recipe->specs) return known;
  }
  constexpr size_t kRecipesMax = 64;
  if (recipes_.size() < kRecipesMax) recipes_.push_back(recipe);
  return recipe;
}

}  // namespace dragon::serve
