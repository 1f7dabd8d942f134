#include "tools/dashboard/server_monitor.h"

#include "base/error.h"
#include "base/timeouts.h"

namespace dragon::dashboard {
namespace {

// While a server answers, its name is looked up only this often.
constexpr std::chrono::minutes kLookupInterval{1};
// Each probe through ssh is a login, which is slow, and is written to the far side's log.
constexpr std::chrono::minutes kSshInterval{1};

}  // namespace

ServerMonitor::ServerMonitor(net::Loop& loop, RemoteSettings server,
                             const probe::ProbeOptions& options, Cluster& cluster)
    : loop_(loop),
      server_(std::move(server)),
      options_(options),
      cluster_(cluster),
      index_(cluster.add_server(server_.name)) {
  if (server_.route.address.kind == net::Address::Kind::ssh)
    options_.deadline = std::max(options_.deadline, server_.route.timeout);
  next_.once({});
}

void ServerMonitor::start_probe() {
  probe_start_ = Clock::now();
  RemoteSettings target = server_;
  if (probe_start_ < known_until_) target.route.address.place = known_address_;
  try {
    probe_ = std::make_unique<probe::ServerProbe>(loop_, target, options_, [this] { end_probe(); });
  } catch (const SystemError& error) {
    publish({.name = server_.name,
             .connection_error = {{protocol::ConnectionError::Kind::unreachable, error.what()}}});
  }
}

void ServerMonitor::end_probe() {
  probe::Finding finding = probe_->take_finding();
  // The text of a link-local address would lack its interface.
  const std::string peer = probe_->peer().host();
  if (finding.connection_error) {
    known_until_ = {};
  } else if (server_.route.address.kind == net::Address::Kind::tcp &&
             probe_start_ >= known_until_ && !peer.starts_with("fe80:")) {
    known_address_ = peer;
    known_until_ = probe_start_ + kLookupInterval;
  }
  loop_.dispose(std::move(probe_));
  publish(std::move(finding));
}

void ServerMonitor::publish(probe::Finding finding) {
  finding.address = server_.route.address;
  cluster_.update(index_, std::move(finding));
  const Clock::duration interval = server_.route.address.kind == net::Address::Kind::ssh
                                       ? kSshInterval
                                       : timeouts().dashboard_probe;
  next_.once(std::max(probe_start_ + interval - Clock::now(), Clock::duration()));
}

}  // namespace dragon::dashboard
