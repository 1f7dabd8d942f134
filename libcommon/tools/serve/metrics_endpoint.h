// Serves /metrics and /healthz over HTTP on its own thread, so it answers even if the server hangs.
#pragma once

#include "tools/serve/server_state.h"

struct MHD_Daemon;

namespace dragon::serve {

class MetricsEndpoint {
 public:
  // Throws Error, also in a build without the HTTP library.
  MetricsEndpoint(const net::Address& address, ServerState& state);

  // With the port that was chosen.
  std::string address() const { return bound_.text(); }

 private:
  struct Stop {
    void operator()(MHD_Daemon* daemon) const;
  };

  net::SocketAddress bound_;
  std::unique_ptr<MHD_Daemon, Stop> daemon_;
};

}  // namespace dragon::serve
