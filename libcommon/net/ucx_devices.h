// Chooses the network devices that UCX may open. It listens on each of them.
#pragma once

#include "net/address.h"
#include "net/ucx/plugin.h"

namespace dragon::net::ucx {

// For a server: the interfaces that have these addresses, and their RDMA ports. Of those, only the
// ones in $UCX_NET_DEVICES if that is set. A wildcard address stands for all. Throws SystemError.
Devices devices_with(const std::vector<SocketAddress>& addresses);

// For a client: no more than loopback if the server was reached through that, or a Unix socket.
Devices devices_to_reach(const SocketAddress& server);

}  // namespace dragon::net::ucx
