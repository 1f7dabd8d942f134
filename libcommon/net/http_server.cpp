#include "net/http_server.h"

#include "base/error.h"

#ifndef DRAGON_HAS_HTTP

namespace dragon::net {

HttpServer::HttpServer(Settings settings) : settings_(std::move(settings)) {
  throw UsageError(settings_.option,
                   "a static build has no HTTP; use dragon-probe --format prometheus instead");
}

void HttpServer::Stop::operator()(MHD_Daemon* /*daemon*/) const {}

}  // namespace dragon::net

#else

#include <microhttpd.h>

#include <algorithm>
#include <cstring>

#include "base/limits.h"
#include "net/socket.h"

namespace dragon::net {
namespace {

MHD_Result admit(void* settings, const sockaddr* address, socklen_t size) noexcept {
  const std::vector<Network>& allowed = static_cast<HttpServer::Settings*>(settings)->allowed;
  SocketAddress peer{.size = std::min<socklen_t>(size, sizeof(sockaddr_storage))};
  std::memcpy(peer.get(), address, peer.size);
  const auto has_peer = [&](const Network& network) { return network.contains(peer); };
  return allowed.empty() || std::ranges::any_of(allowed, has_peer) ? MHD_YES : MHD_NO;
}

MHD_Result add_to_query(void* request, MHD_ValueKind /*kind*/, const char* name,
                        const char* value) noexcept try {
  static_cast<HttpRequest*>(request)->query[name] = value != nullptr ? value : "";
  return MHD_YES;
} catch (const std::bad_alloc&) {
  return MHD_NO;
}

HttpResponse response_to(MHD_Connection* connection, std::string_view method, const char* path,
                         const HttpServer::Settings& settings) {
  if (method != MHD_HTTP_METHOD_GET && method != MHD_HTTP_METHOD_HEAD)
    return {HttpStatus::method_not_allowed, "only GET and HEAD are allowed\n"};
  HttpRequest request{path};
  ::MHD_get_connection_values(connection, MHD_GET_ARGUMENT_KIND, add_to_query, &request);
  if (const char* const host =
          ::MHD_lookup_connection_value(connection, MHD_HEADER_KIND, MHD_HTTP_HEADER_HOST))
    request.host = host;
  return settings.respond(request);
}

// Answering before any body has come also makes the library close the connection afterwards.
MHD_Result answer(void* context, MHD_Connection* connection, const char* path, const char* method,
                  const char* /*version*/, const char* /*body*/, size_t* /*body_bytes*/,
                  void** /*state*/) noexcept try {
  const auto& settings = *static_cast<HttpServer::Settings*>(context);
  HttpResponse page = response_to(connection, method, path, settings);
  const std::unique_ptr<MHD_Response, decltype(&::MHD_destroy_response)> response(
      ::MHD_create_response_from_buffer(page.body.size(), page.body.data(), MHD_RESPMEM_MUST_COPY),
      ::MHD_destroy_response);
  if (!response) return MHD_NO;
  ::MHD_add_response_header(response.get(), MHD_HTTP_HEADER_CONTENT_TYPE, page.type.c_str());
  ::MHD_add_response_header(response.get(), MHD_HTTP_HEADER_ALLOW, "GET, HEAD");
  for (const auto& [name, value] : settings.headers)
    ::MHD_add_response_header(response.get(), name.c_str(), value.c_str());
  return ::MHD_queue_response(connection, static_cast<unsigned>(page.status), response.get());
} catch (const std::exception&) {
  return MHD_NO;
}

}  // namespace

HttpServer::HttpServer(Settings settings) : settings_(std::move(settings)) {
  Descriptor socket = listen_on(settings_.address, bound_);
  daemon_.reset(::MHD_start_daemon(
      MHD_USE_POLL_INTERNAL_THREAD | MHD_USE_ITC, 0, admit, &settings_, answer, &settings_,
      MHD_OPTION_LISTEN_SOCKET, socket.get(), MHD_OPTION_CONNECTION_LIMIT,
      settings_.connections_max, MHD_OPTION_PER_IP_CONNECTION_LIMIT, settings_.connections_max / 2,
      MHD_OPTION_CONNECTION_MEMORY_LIMIT, limits::kHttpRequestBytesMax,
      MHD_OPTION_CONNECTION_TIMEOUT, static_cast<unsigned>(limits::kHttpIdleMax.count()),
      MHD_OPTION_END));
  socket.release();
  if (!daemon_)
    throw Error(settings_.option + " " + settings_.address.text(), "the HTTP server did not start");
}

void HttpServer::Stop::operator()(MHD_Daemon* daemon) const { ::MHD_stop_daemon(daemon); }

}  // namespace dragon::net

#endif
