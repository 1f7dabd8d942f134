// Finding servers by UDP broadcast, over IPv4. Nothing that is found is trusted: a session still
// has to prove the key. These classes belong to their loop's thread.
#pragma once

#include <map>

#include "base/random.h"
#include "base/timeouts.h"
#include "net/socket.h"
#include "protocol/discovery.h"

namespace dragon::net {

class Announcer {
 public:
  using Filter = std::function<bool(const SocketAddress& peer)>;

  // Whether a TCP socket that is bound to this address accepts IPv4.
  static bool can_announce(const SocketAddress& bound);

  // Several servers on one machine can share the port. Throws SystemError.
  Announcer(Loop& loop, u16 port, const SocketAddress& bound, u64 server, Filter is_allowed);

 private:
  void answer();

  protocol::Announcement announcement_;
  Filter is_allowed_;
  Descriptor queries_;
  Descriptor replies_;  // Bound to the server's own address, which is how the client learns it.
  Watch watch_;
};

struct DiscoveredServer {
  Address address;
  std::string host;  // The host name that the server reports.
};

// Broadcasts on every network that this machine is on, loopback included, for as long as it lives.
class DiscoveryClient {
 public:
  // `on_found` is called once for each server. Throws SystemError.
  DiscoveryClient(Loop& loop, u16 port, std::function<void(const DiscoveredServer&)> on_found);

 private:
  void send_query();
  void receive_announcement();

  u16 port_;
  std::function<void(const DiscoveredServer&)> on_found_;
  u64 nonce_ = random_number();
  Clock::time_point start_ = Clock::now();
  // The number of the server at each address. A server answers on each network that it shares with
  // this machine, and with a new number after a restart.
  std::map<std::string, u64> servers_;
  Descriptor socket_;
  Watch watch_;
  Timer timer_;
};

// The servers that answer within timeouts().discovery, sorted by host name.
std::vector<DiscoveredServer> discover(u16 port);

}  // namespace dragon::net
