// What dragon-probe --web needs beyond the settings of a probe.
#pragma once

#include <algorithm>

#include "tools/probe/survey.h"

namespace dragon::dashboard {

struct Settings {
  net::Address address;
  std::vector<net::Network> allowed;
  std::vector<std::string> databases{};
  Seconds overdue{};
};

// Whether only this machine can connect to a socket that listens there. It may look a name up.
inline bool is_on_loopback(const net::Address& address) {
  return std::ranges::all_of(net::resolve(address, true).addresses,
                             &net::SocketAddress::is_loopback);
}

}  // namespace dragon::dashboard
