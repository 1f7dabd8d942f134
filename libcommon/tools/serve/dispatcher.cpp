#include "tools/serve/dispatcher.h"

#include <algorithm>

#include "base/error.h"
#include "base/random.h"

namespace dragon::server {

// A GPU's threads may outlive the dispatcher, and the loop.
class Dispatcher::Events final : public WorkerEvents, public std::enable_shared_from_this<Events> {
 public:
  explicit Events(Dispatcher& dispatcher) : dispatcher_(&dispatcher) {}

  void post(WorkerEvent event) override {
    const std::lock_guard lock(mutex_);
    if (dispatcher_ == nullptr) return;
    dispatcher_->loop_.post([self = shared_from_this(), event = std::move(event)]() mutable {
      if (self->dispatcher_ != nullptr) self->dispatcher_->handle(std::move(event));
    });
  }

  void detach() {
    const std::lock_guard lock(mutex_);
    dispatcher_ = nullptr;
  }

 private:
  std::mutex mutex_;
  Dispatcher* dispatcher_;
};

Dispatcher::Dispatcher(net::Loop& loop, const WorkerSettings& settings, Hub& hub, Log& log,
                       std::function<void()> on_change)
    : loop_(loop),
      hub_(hub),
      memory_bytes_(2 * hub.budget().share_bytes()),
      on_change_(std::move(on_change)),
      events_(std::make_shared<Events>(*this)),
      providers_(settings, wire::network_algorithms(),
                 std::make_shared<Storage>(Root(), StorageSettings{settings.readers, true, true}),
                 events_),
      crew_(settings, Crew::Term::service, random_number(), log),
      review_(loop, [this] { dispatch(); }),
      publication_(loop, [this] { publish(); }) {
  providers_.start_gpus_once();
  publication_.every(limits::kTick);
  // This comes after whatever the providers have said while starting.
  loop.post([this] {
    has_started_ = true;
    announce_changes();
  });
}

Dispatcher::~Dispatcher() { events_->detach(); }

// Start-time fair queuing: a task's tag is how many bytes its client has had, over the weight of
// its priority, and every queue on the way to a device is in the order of Task::place().
void Dispatcher::submit(wire::Request request, Client& client, Reply reply) {
  Task& task = request.task;
  const std::optional<WorkerId> device =
      request.device == wire::kAnyDevice ? std::nullopt : std::optional<WorkerId>(request.device);
  if (device && !crew_.offers(*device))
    return reply(wire::ErrorMessage{
        wire::ErrorCode::device_lost,
        crew_.why_withdrawn(*device).value_or("there is no such device"), request.id});
  if (device && !crew_.is_able(*device, task))
    return reply(
        wire::ErrorMessage{wire::ErrorCode::refused, "the device cannot do that", request.id});

  constexpr u64 kSpanOverheadBytes = 4 * kKiB;
  const u64 tag = std::max(client.finish_tag, virtual_time_);
  constexpr std::array<u64, 3> kWeights{1, 4, 16};
  client.finish_tag = tag + (task.demands.bytes + task.spans.size() * kSpanOverheadBytes) /
                                kWeights.at(static_cast<size_t>(client.priority.load()));
  task.id = next_task_++;
  task.recipe = intern(task.recipe);
  task.spans.front().reading.file = tag;
  pending_.emplace(task.id, Pending{request.id, tag, std::move(reply)});
  crew_.add_task(std::make_shared<const Task>(std::move(task)), device);
  dispatch();
}

void Dispatcher::handle(WorkerEvent event) {
  std::optional<Crew::Answer> answer = crew_.handle(std::move(event), Clock::now());
  announce_changes();

  if (answer) {
    const Pending pending = std::move(pending_.extract(answer->task->id).mapped());
    virtual_time_ = std::max(virtual_time_, pending.tag);
    pending.reply(Success{static_cast<wire::DeviceId>(answer->worker), answer->task->recipe,
                          std::move(answer->result)});
  }
  dispatch();
}

void Dispatcher::announce_changes() {
  const bool is_ready =
      hub_.is_ready() || (has_started_ && crew_.ready() && !crew_.expects_workers());
  if (!is_ready || std::exchange(changes_announced_, crew_.changes()) == crew_.changes()) return;
  publish();
  on_change_();
}

void Dispatcher::dispatch() {
  const Clock::time_point now = Clock::now();
  // More may always come, so no worker is too slow to be used.
  crew_.dispatch(now, kEndless);
  for (const Scheduler::Abandoned& abandoned : crew_.take_abandoned()) {
    const Pending pending = std::move(pending_.extract(abandoned.task->id).mapped());
    pending.reply(wire::ErrorMessage{
        abandoned.setback == Setback::loss ? wire::ErrorCode::device_lost : wire::ErrorCode::failed,
        crew_.stats().at(abandoned.worker).last_error, pending.request});
  }
  if (crew_.next_review() != Clock::time_point::max()) review_.once(crew_.next_review() - now);
}

void Dispatcher::publish() {
  std::vector<wire::DeviceStatus> devices;
  const std::vector<WorkerStats> workers = crew_.stats();
  for (WorkerId id = 0; id < std::min(workers.size(), limits::kDevicesMax); ++id) {
    const WorkerStats& worker = workers[id];
    if (worker.role != Role::regular) continue;
    wire::DeviceStatus device{.id = static_cast<wire::DeviceId>(id),
                              .kind = worker.info.kind,
                              .name = worker.info.name,
                              .fault = worker.is_alive ? "" : worker.last_error,
                              .abilities = worker.info.abilities,
                              .memory_bytes = memory_bytes_,
                              .memory_bytes_used = hub_.budget().bytes_in_use(),
                              .queued = static_cast<u32>(worker.queued),
                              .bytes_done = worker.bytes,
                              .blocks_done = worker.tasks,
                              .errors = worker.errors};
    device.abilities.algorithms &= wire::network_algorithms();
    if (worker.info.kind == WorkerKind::remote) {
      device.kind = worker.info.kind_there;
      device.route = worker.info.route;
      device.memory_bytes = worker.info.memory_bytes;
      device.memory_bytes_used = worker.queued_bytes;
    } else if (device.kind == WorkerKind::gpu) {
      const GpuSensors::Reading reading =
          sensors_.try_emplace(id, worker.info.uuid).first->second.latest();
      device.memory_bytes = worker.info.memory_bytes;
      device.memory_bytes_used = reading.memory_bytes_used;
      device.utilisation_percent = reading.utilisation_percent;
      device.celsius = reading.celsius;
    }
    devices.push_back(std::move(device));
  }
  std::vector<std::string> warnings;
  for (const auto& [name, cause] : crew_.absent()) {
    if (warnings.size() < limits::kConfigListItemsMax)
      warnings.emplace_back(Error(name, cause).what());
  }
  hub_.publish(std::move(devices), std::move(warnings));
  hub_.vitals().requests_in_hand = pending_.size();
}

// Tasks share a thread's lanes only if they share the very same recipe.
RecipePtr Dispatcher::intern(const RecipePtr& recipe) {
  std::erase_if(recipes_, [](const RecipePtr& known) { return known.use_count() == 1; });
  for (const RecipePtr& known : recipes_) {
    if (known->measures == recipe->measures) return known;
  }
  constexpr size_t kRecipesMax = 64;
  if (recipes_.size() < kRecipesMax) recipes_.push_back(recipe);
  return recipe;
}

}  // namespace dragon::server
