#include "tools/dashboard/cluster.h"

#include <algorithm>

namespace dragon::dashboard {

size_t Cluster::add_server(std::string name) {
  const std::lock_guard lock(mutex_);
  servers_.emplace_back(std::move(name));
  return servers_.size() - 1;
}

void Cluster::update(size_t server, probe::Finding finding) {
  const std::lock_guard lock(mutex_);
  servers_.at(server).update(std::move(finding), thresholds_, Clock::now(), current_step());
}

void Cluster::tick() {
  const std::lock_guard lock(mutex_);
  history_.add(current_step(), {total_rate()});
  last_tick_ = Clock::now();
}

probe::Report Cluster::report() const {
  std::unique_lock lock(mutex_);
  std::vector<probe::Finding> findings;
  for (const ServerRecord& server : servers_) {
    if (const std::optional<probe::Finding>& finding = server.finding())
      findings.push_back(*finding);
  }
  const size_t waiting = servers_.size() - findings.size();
  lock.unlock();
  probe::Report report{std::move(findings), thresholds_};
  if (!expects_servers_) report.verdict = {probe::Status::ok, "no server is configured"};
  if (waiting != 0 && (report.findings.empty() || report.verdict.status == probe::Status::ok))
    report.verdict = {probe::Status::unknown, counted(waiting, "server") + " not probed yet"};
  return report;
}

Json Cluster::view(History::Step first) const {
  const std::lock_guard lock(mutex_);
  std::vector<Json> servers;
  servers.reserve(servers_.size());
  for (const ServerRecord& server : servers_) servers.push_back(server.view(first));
  return Json::object()
      .add("started", start_time_)
      .add("time", milliseconds_now())
      .add("ageSeconds", Seconds(Clock::now() - last_tick_).count())
      .add("step", current_step())
      .add("steps", History::kSteps)
      .add("expectsServers", expects_servers_)
      .add("rate", total_rate())
      .add("history", history_.since(first))
      .add("servers", servers);
}

History::Step Cluster::current_step() const {
  return static_cast<History::Step>((Clock::now() - start_) / History::kStepTime);
}

// Bytes count once, even if a server is listed under two names, or together with a gateway that
// offers its devices.
double Cluster::total_rate() const {
  std::map<u64, const ServerRecord*> by_number;
  for (const ServerRecord& server : servers_) {
    if (const protocol::Capabilities* const known = server.capabilities())
      by_number.emplace(known->server, &server);
  }
  const auto is_listed = [&](u64 number) { return by_number.contains(number); };
  double total = 0;
  for (const auto& [number, server] : by_number) {
    for (const auto& [id, device] : server->devices()) {
      if (std::ranges::none_of(device.status.route, is_listed))
        total += device.now.bytes_per_second;
    }
  }
  return total;
}

}  // namespace dragon::dashboard
