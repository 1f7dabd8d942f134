#include "net/ucx_devices.h"

#include <ifaddrs.h>
#include <net/if.h>
#include <netinet/in.h>

#include <algorithm>
#include <cstring>
#include <filesystem>
#include <fstream>
#include <set>

#include "base/error.h"
#include "base/machine.h"

namespace dragon::net::ucx {
namespace {

bool is_wildcard(const SocketAddress& address) {
  return address.ip() && (address.host() == "::" || address.host() == "0.0.0.0");
}

bool has_address(const ifaddrs& interface, const SocketAddress& address) {
  const int family = interface.ifa_addr != nullptr ? interface.ifa_addr->sa_family : AF_UNSPEC;
  if (!address.ip() || (family != AF_INET && family != AF_INET6)) return false;
  SocketAddress own;
  std::memcpy(own.get(), interface.ifa_addr,
              family == AF_INET ? sizeof(sockaddr_in) : sizeof(sockaddr_in6));
  return own.ip() == address.ip() ||
         (address.is_loopback() && (interface.ifa_flags & IFF_LOOPBACK) != 0);
}

// The interface, and the port of an InfiniBand or RoCE adapter that it stands for.
void add_interface(const std::string& name, std::set<std::string>& devices) {
  devices.insert(name);
  const std::filesystem::path directory = "/sys/class/net/" + name;
  unsigned port = 0;
  std::ifstream(directory / "dev_port") >> port;
  std::error_code has_no_adapter;
  for (const auto& adapter :
       std::filesystem::directory_iterator(directory / "device/infiniband", has_no_adapter))
    devices.insert(adapter.path().filename().string() + ":" + std::to_string(port + 1));
}

}  // namespace

Devices devices_with(const std::vector<SocketAddress>& addresses) {
  if (std::ranges::any_of(addresses, is_wildcard)) return {};
  ifaddrs* first = nullptr;
  if (::getifaddrs(&first) != 0) throw SystemError("listing the network interfaces", errno);
  const std::unique_ptr<ifaddrs, decltype(&::freeifaddrs)> interfaces(first, ::freeifaddrs);
  std::set<std::string> devices;
  for (const ifaddrs* interface = first; interface != nullptr; interface = interface->ifa_next) {
    const std::string label = interface->ifa_name;  // As in eth0:1, for a second address.
    for (const SocketAddress& address : addresses) {
      if (has_address(*interface, address))
        add_interface(label.substr(0, label.find(':')), devices);
    }
  }
  if (const std::string allowed = environment_variable("UCX_NET_DEVICES").value_or("all");
      allowed != "all") {
    std::erase_if(devices, [list = "," + allowed + ","](const std::string& device) {
      return list.find("," + device + ",") == std::string::npos;
    });
  }
  return std::vector(devices.begin(), devices.end());
}

Devices devices_to_reach(const SocketAddress& server) {
  return server.ip() && !server.is_loopback() ? Devices() : devices_with({server});
}

}  // namespace dragon::net::ucx
