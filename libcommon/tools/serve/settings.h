// What a server is to do, with every default already worked out.
#pragma once

#include "base/log.h"
#include "engine/settings.h"

namespace dragon::serve {

constexpr unsigned kClientsDefault = 64;
// A peer has this long to say HELLO, and to make progress with a transfer. It may be idle three
// times as long.
constexpr std::chrono::seconds kPeerTimeoutDefault{10};

// Who may connect, and what they may read. SIGHUP replaces it as a whole.
struct Security {
  bool allows(const net::SocketAddress& peer) const;
  // If a client may read `path`, the length of the export that it is beneath.
  std::optional<size_t> export_holding(const std::string& path) const;

  net::KeyPtr key;
  std::vector<net::Network> allowed;  // Empty for anyone.
  std::vector<std::string> exports;   // As is_beneath() takes them.
};

struct Settings {
  std::vector<net::Address> addresses;
  WorkerSettings workers;
  unsigned clients_max = kClientsDefault;
  Clock::duration peer_timeout = kPeerTimeoutDefault;
  Log::Level log_level = Log::Level::info;
  Security security;
  net::Transport transport = net::Transport::tcp;
  // --stdio: serve one client on standard input and output, and exit when it disconnects.
  bool is_on_stdio = false;
  std::optional<u16> announcement_port;
  std::optional<net::Address> metrics;
  u64 number = 0;  // A random server id, by which gateways detect loops.
};

}  // namespace dragon::serve
