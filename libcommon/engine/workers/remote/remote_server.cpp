#include "engine/workers/remote/remote_server.h"

#include <algorithm>

#include "base/limits.h"
#include "base/random.h"
#include "engine/workers/remote/remote.h"

namespace dragon::remote {
namespace {

// A connection that has lasted this long counts as a success, even if it had nothing to do.
constexpr std::chrono::seconds kSteadyConnection{10};

}  // namespace

class RemoteServer::Device final : public Worker {
 public:
  Device(RemoteServer& remote_server, protocol::DeviceId device)
      : id(device), server_(remote_server) {}

  void submit(TaskPtr task) override {
    server_.loop().post([this, task = std::move(task)] { server_.submit(*this, task); });
  }
  u64 bytes_sent() const override { return sent; }

  const protocol::DeviceId id;
  bool has_joined = false;
  bool was_refused = false;
  std::atomic<u64> sent = 0;

 private:
  RemoteServer& server_;
};

RemoteServer::RemoteServer(Setup setup)
    : setup_(std::move(setup)),
      hello_{.features = {setup_.server.compression != Compression::off,
                          !setup_.server.shares.empty()},
             .client = random_number(),
             .priority = setup_.server.priority,
             .is_gateway = setup_.server.gateway != 0} {
  set_searching(true);
}

RemoteServer::~RemoteServer() = default;

void RemoteServer::connect() {
  if (is_stopped_) return;
  if (!retry_) retry_ = std::make_unique<net::Timer>(loop(), [this] { connect(); });
  open_connection();
}

void RemoteServer::stop() {
  is_stopped_ = true;
  close_connections();
  retry_.reset();
}

void RemoteServer::open_connection() {
  const auto on_event = [this, index = slots_.size(),
                         generation = generation_](RemoteConnection::Event news) {
    loop().post([this, index, generation, news = std::move(news)]() mutable {
      if (generation == generation_) std::visit([&](auto& kind) { handle(index, kind); }, news);
    });
  };
  slots_.push_back({std::make_shared<RemoteConnection>(
      *setup_.loops[slots_.size()], setup_.builders,
      RemoteConnection::Setup{setup_.server, hello_, setup_.threads_for_lz4,
                              setup_.unsent_bytes_max, on_event})});
  slots_.back().connection->open();
}

// If the device is gone, drop the task: the engine is about to get event::Lost and will retry it.
void RemoteServer::submit(Device& device, const TaskPtr& task) {
  if (!device.has_joined || is_stopped_) return;
  Slot& slot = *std::min_element(slots_.begin(), slots_.end(), [](const Slot& a, const Slot& b) {
    return std::pair(!a.is_open, a.bytes) < std::pair(!b.is_open, b.bytes);
  });
  slot.bytes += task->bytes;
  slot.connection->submit({task, device.id}, device.sent);
}

void RemoteServer::handle(size_t index, RemoteConnection::Opened& opened) {
  const bool is_new = !std::exchange(slots_[index].is_open, true);
  if (index != 0) return;
  if (hello_.is_gateway && opened.capabilities.server == setup_.server.gateway) {
    setup_.events.post(
        event::Rejected{setup_.server.name, "it is this gateway, which would be a loop"});
    set_searching(false);
    return stop();
  }
  update_devices(opened);
  if (!is_new) return;
  opened_at_ = Clock::now();
  backoff_.note_connection();
  check_shares(opened.capabilities);
  explain_if_empty(opened.capabilities);
  set_searching(false);
  while (slots_.size() < std::min<size_t>(setup_.loops.size(), opened.capabilities.connections_max))
    open_connection();
}

void RemoteServer::handle(size_t index, RemoteConnection::Done& done) {
  const Task& task = *done.remote_task.task;
  const Device* const device = devices_.at(done.remote_task.device).get();
  slots_[index].bytes -= task.bytes;
  if (auto* refusal = std::get_if<RemoteConnection::Refusal>(&done.outcome))
    return setup_.events.post(
        event::Failed{device, task.id, refusal->reason, std::move(refusal->cause)});
  backoff_.note_success();
  setup_.events.post(event::Finished{device, std::get<TaskResult>(std::move(done.outcome))});
}

void RemoteServer::handle(size_t /*index*/, RemoteConnection::Unshared& unshared) {
  warn_once(warned_of_reference_, "it cannot read " + unshared.file->path +
                                      " as it was listed, so the bytes of such files are sent");
}

void RemoteServer::handle(size_t index, protocol::ConnectionError& connection_error) {
  // Extra connections only add speed, so ignore one that fails to open.
  if (index != 0 && !slots_[index].is_open) return;
  if (slots_[0].is_open && Clock::now() - opened_at_ >= kSteadyConnection) backoff_.note_success();
  close_connections();
  const bool was_searching = is_searching_;
  retry_->once(backoff_.note_failure());
  if (!backoff_.is_offline()) set_searching(true);
  for (auto& [id, device] : devices_) {
    if (std::exchange(device->has_joined, false))
      setup_.events.post(event::Lost{device.get(), connection_error.text()});
  }
  if (!backoff_.is_offline()) return;
  if (was_searching)
    setup_.events.post(event::Rejected{setup_.server.name, connection_error.text()});
  set_searching(false);
}

// A gateway has no device while it cannot use the servers behind it.
void RemoteServer::explain_if_empty(const protocol::Capabilities& capabilities) {
  if (capabilities.devices.empty() && !capabilities.warnings.empty())
    warn_once(warned_of_emptiness_, "it has no device; it says " + capabilities.warnings.front());
}

void RemoteServer::check_shares(const protocol::Capabilities& capabilities) {
  for (const Share& share : setup_.server.shares) {
    const auto overlaps = [&](const std::string& exported) {
      return exported == share.remote || is_beneath(share.remote, exported) ||
             is_beneath(exported, share.remote);
    };
    if (std::none_of(capabilities.exports.begin(), capabilities.exports.end(), overlaps))
      warn_once(warned_of_exports_,
                "it does not export " + share.remote + ", so the bytes are sent");
  }
}

void RemoteServer::update_devices(const RemoteConnection::Opened& opened) {
  for (const protocol::DeviceStatus& status : opened.capabilities.devices) {
    std::unique_ptr<Device>& device = devices_[status.id];
    if (!device) device = std::make_unique<Device>(*this, status.id);
    const std::string name = setup_.server.name + "/" + status.name;
    std::vector<u64> route{opened.capabilities.server};
    route.insert(route.end(), status.route.begin(), status.route.end());
    const std::string rejection = rejection_reason(route);
    if (!rejection.empty() && !std::exchange(device->was_refused, true))
      setup_.events.post(event::Rejected{name, rejection});
    const bool works = status.fault.empty() && rejection.empty();
    if (std::exchange(device->has_joined, works) == works) continue;
    if (!works) {
      setup_.events.post(event::Lost{device.get(), rejection.empty() ? status.fault : rejection});
      continue;
    }
    const auto widen = [](size_t window) {
      return window == 0 ? 0 : std::min<size_t>(window, limits::kWindowRequests) + kTasksUnderWay;
    };
    const Abilities abilities{
        .algorithms = status.abilities.algorithms & protocol::network_algorithms(),
        .window = widen(status.abilities.window),
        .long_window = widen(status.abilities.long_window),
        .window_bytes = opened.capabilities.window_bytes,
        .task_bytes_max =
            std::min(opened.capabilities.request_bytes_max, limits::kRequestBytesMax)};
    setup_.events.post(event::Joined{device.get(),
                                     {.name = name,
                                      .kind = WorkerKind::remote,
                                      .abilities = abilities,
                                      .latency = opened.round_trip,
                                      .memory_bytes = status.memory_bytes,
                                      .remote_kind = status.kind,
                                      .route = std::move(route),
                                      .transport = opened.transport}});
  }
}

// Each request names one device, so if no device's route has a loop, no request can loop.
std::string RemoteServer::rejection_reason(const std::vector<u64>& route) const {
  if (!hello_.is_gateway) return "";
  if (std::ranges::count(route, setup_.server.gateway) != 0)
    return "the way to it leads back through this gateway, which would be a loop";
  return route.size() > limits::kGatewaysMax ? "there are too many gateways on the way to it" : "";
}

void RemoteServer::close_connections() {
  ++generation_;
  for (const Slot& slot : std::exchange(slots_, {})) slot.connection->close();
}

void RemoteServer::set_searching(bool is_searching) {
  if (std::exchange(is_searching_, is_searching) == is_searching) return;
  is_searching ? setup_.search.begin() : setup_.search.end();
}

void RemoteServer::warn_once(bool& was_warned, std::string text) {
  if (!std::exchange(was_warned, true))
    setup_.events.post(event::Notice{setup_.server.name, std::move(text)});
}

}  // namespace dragon::remote
