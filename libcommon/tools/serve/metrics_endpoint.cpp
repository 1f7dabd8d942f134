#include "tools/serve/metrics_endpoint.h"

#include <algorithm>

#include "base/io_watchdog.h"
#include "base/limits.h"
#include "base/timeouts.h"

namespace dragon::serve {
namespace {

using net::HttpStatus;

net::HttpResponse health_of(ServerState& state) {
  const std::vector<protocol::DeviceStatus> devices = state.capabilities().devices;
  if (!state.is_ready() ||
      state.metrics().last_heartbeat.load() < Clock::now() - timeouts().server_silence)
    return {HttpStatus::unavailable, "starting, stopping or stuck\n"};
  if (IoWatchdog::is_storage_hung())
    return {HttpStatus::unavailable, "the storage of an export does not answer\n"};
  if (std::ranges::none_of(devices, &std::string::empty, &protocol::DeviceStatus::fault))
    return {HttpStatus::unavailable, "no device works\n"};
  if (state.metrics().lacks_required_gpu) return {HttpStatus::unavailable, "no GPU works\n"};
  return {HttpStatus::ok, "ok\n"};
}

net::HttpResponse page_for(ServerState& state, const net::HttpRequest& request) {
  if (request.path == "/healthz") return health_of(state);
  if (request.path != "/metrics")
    return {HttpStatus::not_found, "there are only /metrics and /healthz\n"};
  Metrics metrics;
  metrics.add_server({}, state.capabilities());
  state.metrics().add_to(metrics);
  return {HttpStatus::ok, metrics.text(), net::kPrometheusType};
}

}  // namespace

net::HttpServer::Settings metrics_endpoint(const net::Address& address, ServerState& state) {
  return {"--metrics", address, limits::kScrapersMax, std::bind_front(page_for, std::ref(state))};
}

}  // namespace dragon::serve
