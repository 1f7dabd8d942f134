// The values of options that say where a program listens, and who may connect.
#pragma once

#include "cli/config/values.h"
#include "net/address.h"

namespace dragon {

// `[ADDRESS:]PORT`. The default address is 127.0.0.1, and port 0 picks a free one.
net::Address http_address(const Value& value);

// Addresses and ranges of them, given as for split_at_commas().
std::vector<net::Network> networks_in(const std::vector<Value>& lists);

}  // namespace dragon
