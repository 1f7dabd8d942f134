// The records of all the servers. The probes write them and the HTTP server reads them, so viewers
// cause no traffic to the servers. Any thread may use it.
#pragma once

#include <mutex>

#include "tools/dashboard/server_record.h"

namespace dragon::dashboard {

class Cluster {
 public:
  // With `expects_servers`, it is a fault to have none.
  Cluster(const probe::Thresholds& thresholds, bool expects_servers)
      : thresholds_(thresholds), expects_servers_(expects_servers) {}

  // Returns the server's index.
  size_t add_server(std::string name);
  void update(size_t server, probe::Finding finding);
  // Adds the total rate to its history. The probes' loop calls it once a second.
  void tick();

  probe::Report report() const;
  // For the page, with the history from `first` on.
  Json view(History::Step first) const;

 private:
  History::Step current_step() const;
  double total_rate() const;

  const probe::Thresholds thresholds_;
  const bool expects_servers_;
  const Clock::time_point start_ = Clock::now();
  const i64 start_time_ = milliseconds_now();
  mutable std::mutex mutex_;
  std::vector<ServerRecord> servers_;
  History history_;
  Clock::time_point last_tick_ = start_;
};

}  // namespace dragon::dashboard
