#include "tools/dashboard/dashboard.h"

#include <csignal>

#include "base/limits.h"
#include "tools/dashboard/server_monitor.h"
#include "tools/dashboard/site.h"

namespace dragon::dashboard {

void serve(const Settings& settings, const WorkerSettings& workers,
           const probe::ProbeOptions& options, const probe::Thresholds& thresholds, Log& log) {
  Cluster cluster(thresholds, !workers.servers.empty() || workers.discovery);
  std::deque<AuditMonitor> audits;
  for (const std::string& database : settings.databases)
    audits.emplace_back(database, settings.overdue);

  net::Loop loop;
  std::deque<ServerMonitor> servers;
  std::set<std::string> addresses;
  for (const RemoteSettings& server : workers.servers) {
    servers.emplace_back(loop, server, options, cluster);
    addresses.insert(server.route.address.text());
  }
  std::optional<net::DiscoveryClient> discovery;
  if (const std::optional<Discovery>& wanted = workers.discovery) {
    discovery.emplace(loop, wanted->port, [&, how = *wanted](const net::DiscoveredServer& found) {
      if (servers.size() < limits::kServersMax && addresses.insert(found.address.text()).second)
        servers.emplace_back(loop, how.server_at(found), options, cluster);
    });
  }
  net::Timer ticker(loop, [&] { cluster.tick(); });
  ticker.every(std::chrono::seconds(1));
  const net::SignalWatch terminate(loop, SIGTERM, [&] { loop.stop(); });
  const net::SignalWatch interrupt(loop, SIGINT, [&] { loop.stop(); });

  const net::HttpServer http(site_for(settings, cluster, audits));
  log.use_levels(Log::Level::info);
  log.message("Listening on " + http.bound().text(), Log::Level::info);
  loop.run();
}

}  // namespace dragon::dashboard
