#include <deque>

#include "tools/probe/server_probe.h"

namespace dragon::probe {

std::vector<Finding> probe_servers(const std::vector<RemoteSettings>& servers,
                                   const ProbeOptions& options) {
  if (servers.empty()) return {};
  net::Loop loop;
  std::deque<ServerProbe> probes;
  size_t left = servers.size();
  for (const RemoteSettings& server : servers) {
    probes.emplace_back(loop, server, options, [&] {
      if (--left == 0) loop.stop();
    });
  }
  loop.run();
  std::vector<Finding> findings;
  findings.reserve(probes.size());
  for (ServerProbe& server_probe : probes) findings.push_back(server_probe.take_finding());
  return findings;
}

}  // namespace dragon::probe
