// The pages of --metrics: /metrics and /healthz. They are made on the HTTP server's own thread, so
// they answer even if the rest of the server hangs.
#pragma once

#include "net/http_server.h"
#include "tools/serve/server_state.h"

namespace dragon::serve {

net::HttpServer::Settings metrics_endpoint(const net::Address& address, ServerState& state);

}  // namespace dragon::serve
