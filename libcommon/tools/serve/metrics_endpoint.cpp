#include "tools/serve/metrics_endpoint.h"

#include "base/error.h"

#ifndef DRAGON_HAS_HTTP

namespace dragon::serve {

MetricsEndpoint::MetricsEndpoint(const net::Address& /*address*/, ServerState& /*state*/) {
  throw UsageError("--metrics",
                   "a static build has no HTTP; use dragon-probe --format prometheus instead");
}

void MetricsEndpoint::Stop::operator()(MHD_Daemon* /*daemon*/) const {}

}  // namespace dragon::serve

#else

#include <microhttpd.h>

#include <algorithm>

#include "base/io_watchdog.h"
#include "base/limits.h"
#include "base/timeouts.h"

namespace dragon::serve {
namespace {

struct Page {
  unsigned status;
  std::string text;
  const char* type = "text/plain; charset=utf-8";
};

Page health_of(ServerState& state) {
  const std::vector<protocol::DeviceStatus> devices = state.capabilities().devices;
  if (!state.is_ready() ||
      state.metrics().last_heartbeat.load() < Clock::now() - timeouts().server_silence)
    return {MHD_HTTP_SERVICE_UNAVAILABLE, "starting, stopping or stuck\n"};
  if (IoWatchdog::is_storage_hung())
    return {MHD_HTTP_SERVICE_UNAVAILABLE, "the storage of an export does not answer\n"};
  if (std::ranges::none_of(devices, &std::string::empty, &protocol::DeviceStatus::fault))
    return {MHD_HTTP_SERVICE_UNAVAILABLE, "no device works\n"};
  if (state.metrics().lacks_required_gpu) return {MHD_HTTP_SERVICE_UNAVAILABLE, "no GPU works\n"};
  return {MHD_HTTP_OK, "ok\n"};
}

Page page_for(ServerState& state, std::string_view method, std::string_view path) {
  if (method != MHD_HTTP_METHOD_GET && method != MHD_HTTP_METHOD_HEAD)
    return {MHD_HTTP_METHOD_NOT_ALLOWED, "only GET and HEAD are allowed\n"};
  if (path == "/healthz") return health_of(state);
  if (path != "/metrics") return {MHD_HTTP_NOT_FOUND, "there are only /metrics and /healthz\n"};
  Metrics metrics;
  metrics.add_server({}, state.capabilities());
  state.metrics().add_to(metrics);
  return {MHD_HTTP_OK, metrics.text(), "text/plain; version=0.0.4; charset=utf-8"};
}

// Answering before any body has come also makes the library close the connection afterwards.
MHD_Result answer_http(void* state, MHD_Connection* connection, const char* path,
                       const char* method, const char* /*version*/, const char* /*body*/,
                       size_t* /*body_bytes*/, void** /*state*/) noexcept {
  try {
    Page page = page_for(*static_cast<ServerState*>(state), method, path);
    const std::unique_ptr<MHD_Response, decltype(&::MHD_destroy_response)> response(
        ::MHD_create_response_from_buffer(page.text.size(), page.text.data(),
                                          MHD_RESPMEM_MUST_COPY),
        ::MHD_destroy_response);
    if (!response) return MHD_NO;
    ::MHD_add_response_header(response.get(), MHD_HTTP_HEADER_CONTENT_TYPE, page.type);
    ::MHD_add_response_header(response.get(), MHD_HTTP_HEADER_ALLOW, "GET, HEAD");
    return ::MHD_queue_response(connection, page.status, response.get());
  } catch (const std::exception&) {
    return MHD_NO;
  }
}

}  // namespace

MetricsEndpoint::MetricsEndpoint(const net::Address& address, ServerState& state) {
  Descriptor socket = net::listen_on(address, bound_);
  daemon_.reset(::MHD_start_daemon(
      MHD_USE_POLL_INTERNAL_THREAD | MHD_USE_ITC, 0, nullptr, nullptr, answer_http, &state,
      MHD_OPTION_LISTEN_SOCKET, socket.get(), MHD_OPTION_CONNECTION_LIMIT, limits::kScrapersMax,
      MHD_OPTION_PER_IP_CONNECTION_LIMIT, limits::kScrapersMax / 2, MHD_OPTION_CONNECTION_TIMEOUT,
      static_cast<unsigned>(limits::kScraperIdleMax.count()), MHD_OPTION_END));
  socket.release();
  if (!daemon_) throw Error("--metrics " + address.text(), "the HTTP server did not start");
}

void MetricsEndpoint::Stop::operator()(MHD_Daemon* daemon) const { ::MHD_stop_daemon(daemon); }

}  // namespace dragon::serve

#endif
