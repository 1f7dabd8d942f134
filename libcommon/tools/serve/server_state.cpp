#include "tools/serve/server_state.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/host.h"
#include "base/limits.h"
#include "base/version.h"

namespace dragon::serve {
namespace {

// The rate limit on log lines that peers cause: the burst size, and lines per second.
constexpr unsigned kPeerLogBurst = 200;
constexpr unsigned kPeerLogRate = 5;

}  // namespace

ServerState::ServerState(const Settings& settings, u64 request_memory_bytes, Log& log)
    : budget_(request_memory_bytes),
      ucx_(settings, log),
      peer_timeout_(settings.peer_timeout),
      clients_max_(settings.clients_max),
      log_(log),
      log_level_(settings.log_level),
      security_(std::make_shared<const Security>(settings.security)),
      capabilities_{
          .software = "DRAGON " + std::string(version()),
          .host = host_name(),
          .machine_id = machine_id(),
          .window_requests = limits::kWindowRequests,
          .window_bytes = budget_.share_bytes(),
          .request_bytes_max = request_bytes_max(),
          .connections_max = static_cast<u16>(std::clamp<u64>(
              settings.workers.memory_bytes / settings.clients_max / limits::kConnectionBytesMax, 1,
              limits::kConnectionsMax)),
          .clients_max = settings.clients_max,
          .server = settings.number} {
  if (settings.is_on_stdio) capabilities_.connections_max = 1;
}

// With its results, the largest request still fits into the whole budget.
u64 ServerState::request_bytes_max() const {
  return std::min(limits::kRequestBytesMax, budget_.share_bytes() / 4 * 3);
}

std::shared_ptr<const Security> ServerState::security() const {
  const std::lock_guard lock(mutex_);
  return security_;
}

void ServerState::replace(Security security) {
  const std::lock_guard lock(mutex_);
  security_ = std::make_shared<const Security>(std::move(security));
}

ServerState::ClientSlot ServerState::take_slot(const std::string& host, u64 number) {
  std::unique_lock lock(mutex_);
  if (clients_.size() >= clients_max_ && !clients_.contains({host, number})) return nullptr;
  const auto slots = clients_.try_emplace({host, number}).first;
  if (slots->second.taken == capabilities_.connections_max) return nullptr;
  ++slots->second.taken;
  lock.unlock();
  return {&slots->second.client, [this, slots](const void* /*client*/) {
            const std::lock_guard leaving(mutex_);
            if (--slots->second.taken == 0) clients_.erase(slots);
          }};
}

protocol::Capabilities ServerState::capabilities() const {
  const std::lock_guard lock(mutex_);
  protocol::Capabilities capabilities = capabilities_;
  capabilities.features = {
      .lz4 = true, .references = !security_->exports.empty(), .ucx = ucx_.is_open(*security_)};
  capabilities.exports = security_->exports;
  capabilities.clients = static_cast<u32>(clients_.size());
  return capabilities;
}

void ServerState::publish(std::vector<protocol::DeviceStatus> devices,
                          std::vector<std::string> warnings) {
  const std::lock_guard lock(mutex_);
  capabilities_.request_bytes_max = request_bytes_max();
  for (const protocol::DeviceStatus& device : devices)
    capabilities_.request_bytes_max =
        std::min(capabilities_.request_bytes_max, device.abilities.task_bytes_max);
  capabilities_.devices = std::move(devices);
  capabilities_.warnings = std::move(warnings);
}

void ServerState::log_about_peer(const std::string& peer, const std::string& text,
                                 Log::Level level) {
  constexpr Clock::duration kLineTime = Clock::duration(std::chrono::seconds(1)) / kPeerLogRate;
  if (level < log_level_) return;
  const Clock::time_point now = Clock::now();
  std::unique_lock lock(mutex_);
  if (log_debt_ > now + kPeerLogBurst * kLineTime) {
    ++lines_left_out_;
    return;
  }
  log_debt_ = std::max(log_debt_, now) + kLineTime;
  const u64 left_out = std::exchange(lines_left_out_, 0);
  lock.unlock();
  log_.message(
      peer,
      text + (left_out != 0 ? fmt::format(" ({} lines before this were left out)", left_out) : ""),
      level);
}

}  // namespace dragon::serve
