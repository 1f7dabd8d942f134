#include "tools/dashboard/server_record.h"

#include <algorithm>

namespace dragon::dashboard {
namespace {

// A device's window has room for work beyond what it is running, so half of it keeps it busy.
bool is_saturated(const protocol::DeviceStatus& device) {
  constexpr u8 kBusyPercent = 90;
  return device.utilisation_percent >= kBusyPercent ||
         (device.queued != 0 && 2 * size_t{device.queued} >= device.abilities.window);
}

// As in the alert rule DragonGpuHot. Most cards slow down a few degrees above this.
bool is_hot(const Reading& now) { return now.celsius >= 85; }

void update_device(DeviceRecord& device, const protocol::DeviceStatus& status, i64 time,
                   Clock::time_point now) {
  constexpr double kWeightOfNewest = 0.2;
  if (!status.fault.empty()) {
    device.last_error = {status.fault, time};
  } else if (status.errors > device.status.errors) {
    device.last_error = {counted(status.errors, "error") + " since the server started", time};
  }
  device.now = {device.rate.note(status.bytes_done, now), static_cast<double>(status.queued),
                static_cast<double>(status.memory_bytes_used), status.celsius};
  device.saturation += kWeightOfNewest * ((is_saturated(status) ? 1 : 0) - device.saturation);
  device.status = status;
}

std::string_view name_of(Limit limit) {
  constexpr std::array kNames{"none", "input", "devices", "memory", "clients"};
  return kNames.at(static_cast<size_t>(limit));
}

// The members that the rows of servers and of devices share. `now` is null if nothing is known.
Json row_of(const std::string& name, std::string_view state, const Reading* now, u64 memory_bytes,
            const std::optional<LastError>& error, const Json& history) {
  Json row = Json::object().add("name", name).add("state", state).add("history", history);
  row.add("memoryTotal", memory_bytes);
  row.add("error",
          error ? Json::object().add("text", error->text).add("time", error->time) : Json());
  return row.add("now", now == nullptr ? Json()
                                       : Json::object()
                                             .add("rate", now->bytes_per_second)
                                             .add("queue", now->queued)
                                             .add("memory", now->memory_bytes)
                                             .add("celsius", now->celsius));
}

std::string_view activity_of(const Reading& now) {
  return now.bytes_per_second > 0 || now.queued > 0 ? "busy" : "idle";
}

}  // namespace

void ServerRecord::update(probe::Finding finding, const probe::Thresholds& thresholds,
                          Clock::time_point now, History::Step step) {
  verdict_ = judge(finding, thresholds);
  if (verdict_.status != probe::Status::ok) last_error_ = {verdict_.summary, finding.time};
  if (!finding.connection_error && finding.capabilities) {
    host_ = finding.capabilities->host;
    update_devices(finding, now, step);
  }
  finding_ = std::move(finding);
}

void ServerRecord::update_devices(const probe::Finding& finding, Clock::time_point now,
                                  History::Step step) {
  std::map<protocol::DeviceId, DeviceRecord> earlier = std::exchange(devices_, {});
  const bool was_up = capabilities() != nullptr;
  now_ = {};
  for (const protocol::DeviceStatus& status : devices_of(finding)) {
    auto known = earlier.extract(status.id);
    DeviceRecord& device = devices_[status.id];
    if (known && known.mapped().status.name == status.name) device = std::move(known.mapped());
    if (!was_up) device.rate.forget();
    update_device(device, status, finding.time, now);
    device.history.add(step, device.now);
    now_.bytes_per_second += device.now.bytes_per_second;
    now_.queued += device.now.queued;
    now_.memory_bytes += device.now.memory_bytes;
    now_.celsius = std::max(now_.celsius, device.now.celsius);
  }
  history_.add(step, now_);
}

const protocol::Capabilities* ServerRecord::capabilities() const {
  return finding_ && !finding_->connection_error && finding_->capabilities
             ? &*finding_->capabilities
             : nullptr;
}

Limit ServerRecord::limit() const {
  const protocol::Capabilities* const server = capabilities();
  if (server == nullptr || activity_of(now_) == "idle") return Limit::none;
  bool has_spare_device = false;
  bool lacks_memory = false;
  for (const auto& [id, device] : devices_) {
    const protocol::DeviceStatus& status = device.status;
    has_spare_device |= status.fault.empty() && device.saturation < 0.5;
    // For the server's own CPU, these figures are those of the budget for requests.
    lacks_memory |= status.kind == WorkerKind::cpu && status.route.empty() &&
                    status.memory_bytes_used >= status.memory_bytes / 10 * 9;
  }
  return !has_spare_device                        ? Limit::devices
         : lacks_memory                           ? Limit::memory
         : server->clients >= server->clients_max ? Limit::clients
                                                  : Limit::input;
}

Json ServerRecord::view(History::Step first) const {
  const protocol::Capabilities* const server = capabilities();
  const bool is_up = server != nullptr;
  std::vector<Json> devices;
  u64 memory_bytes = 0;
  for (const auto& [id, device] : devices_) {
    const protocol::DeviceStatus& status = device.status;
    const std::string_view state = !is_up                  ? "unknown"
                                   : !status.fault.empty() ? "withdrawn"
                                   : is_hot(device.now)    ? "hot"
                                                           : activity_of(device.now);
    devices.push_back(row_of(status.name, state, is_up ? &device.now : nullptr, status.memory_bytes,
                             device.last_error, device.history.since(first))
                          .add("id", id));
    memory_bytes += status.memory_bytes;
  }
  const std::string_view state = !finding_                                    ? "unknown"
                                 : !is_up                                     ? "down"
                                 : verdict_.status == probe::Status::critical ? "critical"
                                 : verdict_.status == probe::Status::warning  ? "warning"
                                 : is_hot(now_)                               ? "hot"
                                                                              : activity_of(now_);
  return row_of(name_, state, is_up ? &now_ : nullptr, memory_bytes, last_error_,
                history_.since(first))
      .add("host", host_)
      .add("clients", is_up ? Json(server->clients) : Json())
      .add("limit", name_of(limit()))
      .add("devices", devices);
}

}  // namespace dragon::dashboard
