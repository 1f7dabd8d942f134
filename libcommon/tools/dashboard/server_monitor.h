// Probes one server again and again, each time on a new connection, as a client would make one.
// A server that hangs delays no other. It belongs to its loop's thread.
#pragma once

#include "tools/dashboard/cluster.h"
#include "tools/probe/server_probe.h"

namespace dragon::dashboard {

class ServerMonitor {
 public:
  ServerMonitor(net::Loop& loop, RemoteSettings server, const probe::ProbeOptions& options,
                Cluster& cluster);
  ServerMonitor(const ServerMonitor&) = delete;
  ServerMonitor& operator=(const ServerMonitor&) = delete;
  ~ServerMonitor() = default;

 private:
  void start_probe();
  void end_probe();
  void publish(probe::Finding finding);

  net::Loop& loop_;
  const RemoteSettings server_;
  probe::ProbeOptions options_;
  Cluster& cluster_;
  const size_t index_;
  Clock::time_point probe_start_;
  // What the server's name stood for when it last answered, and until when that is used.
  std::string known_address_;
  Clock::time_point known_until_;
  std::unique_ptr<probe::ServerProbe> probe_;
  net::Timer next_{loop_, [this] { start_probe(); }};
};

}  // namespace dragon::dashboard
