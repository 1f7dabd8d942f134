#include "net/discovery.h"

#include <ifaddrs.h>
#include <net/if.h>
#include <netinet/in.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstring>
#include <set>

#include "base/error.h"
#include "base/host.h"
#include "base/limits.h"
#include "base/thread.h"
#include "base/timeouts.h"

namespace dragon::net {
namespace {

SocketAddress ipv4(in_addr_t address, u16 port) {
  const sockaddr_in inet{.sin_family = AF_INET, .sin_port = htons(port), .sin_addr = {address}};
  SocketAddress result{.size = sizeof inet};
  std::memcpy(&result.storage, &inet, sizeof inet);
  return result;
}

in_addr_t ipv4_in(const sockaddr* address) {
  return address->sa_family == AF_INET
             ? reinterpret_cast<const sockaddr_in*>(address)->sin_addr.s_addr
             : INADDR_ANY;
}

// `option` is SO_REUSEADDR or SO_BROADCAST.
Descriptor udp_socket(const SocketAddress& address, int option) {
  Descriptor socket(::socket(AF_INET, SOCK_DGRAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0));
  const int yes = 1;
  if (!socket || ::setsockopt(socket.get(), SOL_SOCKET, option, &yes, sizeof yes) != 0 ||
      ::bind(socket.get(), address.get(), address.size) != 0)
    throw SystemError("discovery on UDP " + address.text(), errno);
  return socket;
}

// Empty if none is waiting.
std::vector<u8> receive_datagram(const Descriptor& socket, SocketAddress& peer) {
  std::vector<u8> datagram(limits::kUnadmittedBytesMax);
  const ssize_t got =
      ::recvfrom(socket.get(), datagram.data(), datagram.size(), 0, peer.get(), &peer.size);
  datagram.resize(static_cast<size_t>(std::max<ssize_t>(got, 0)));
  return datagram;
}

// Errors are ignored, like packet loss: the query is repeated.
void send_datagram(const Descriptor& socket, const std::vector<u8>& datagram,
                   const SocketAddress& to) {
  ::sendto(socket.get(), datagram.data(), datagram.size(), 0, to.get(), to.size);
}

std::set<in_addr_t> broadcast_addresses() {
  ifaddrs* list = nullptr;
  if (::getifaddrs(&list) != 0) return {};
  const std::unique_ptr<ifaddrs, decltype(&::freeifaddrs)> owner(list, ::freeifaddrs);
  std::set<in_addr_t> addresses;
  for (; list != nullptr; list = list->ifa_next) {
    if (list->ifa_addr != nullptr && list->ifa_addr->sa_family == AF_INET &&
        (list->ifa_flags & IFF_UP) != 0 && (list->ifa_flags & (IFF_BROADCAST | IFF_LOOPBACK)) != 0)
      addresses.insert(ipv4_in(list->ifa_addr) | ~ipv4_in(list->ifa_netmask));
  }
  return addresses;
}

}  // namespace

bool Announcer::can_announce(const SocketAddress& bound) {
  return bound.storage.ss_family == AF_INET || bound.host() == "::";
}

Announcer::Announcer(Loop& loop, u16 port, const SocketAddress& bound, u64 server,
                     Filter is_allowed)
    : announcement_{0, server, bound.port(), host_name()},
      is_allowed_(std::move(is_allowed)),
      queries_(udp_socket(ipv4(INADDR_ANY, port), SO_REUSEADDR)),
      replies_(udp_socket(ipv4(ipv4_in(bound.get()), 0), SO_REUSEADDR)),
      watch_(loop, queries_.get(), [this] { answer(); }) {
  watch_.start(UV_READABLE);
}

void Announcer::answer() {
  SocketAddress peer;
  const std::optional<protocol::Query> query = protocol::query_in(receive_datagram(queries_, peer));
  if (!query || !is_allowed_(peer)) return;
  announcement_.nonce = query->nonce;
  send_datagram(replies_, to_datagram(announcement_), peer);
}

DiscoveryClient::DiscoveryClient(Loop& loop, u16 port,
                                 std::function<void(const DiscoveredServer&)> on_found)
    : port_(port),
      on_found_(std::move(on_found)),
      socket_(udp_socket(ipv4(INADDR_ANY, 0), SO_BROADCAST)),
      watch_(loop, socket_.get(), [this] { receive_announcement(); }),
      timer_(loop, [this] { send_query(); }) {
  watch_.start(UV_READABLE);
  send_query();
}

void DiscoveryClient::send_query() {
  for (const in_addr_t address : broadcast_addresses())
    send_datagram(socket_, to_datagram(protocol::Query{nonce_}), ipv4(address, port_));
  // Datagrams get lost, so the query is sent several times within timeouts().discovery.
  const bool is_early = Clock::now() - start_ < timeouts().discovery;
  timer_.once(is_early ? timeouts().discovery / 4 : timeouts().discovery);
}

void DiscoveryClient::receive_announcement() {
  SocketAddress peer;
  const auto announcement = protocol::announcement_in(receive_datagram(socket_, peer));
  if (!announcement || announcement->nonce != nonce_) return;
  const Address address{Address::Kind::tcp, peer.host(), announcement->port};
  if (const auto known = servers_.find(address.text()); known != servers_.end()) {
    known->second = announcement->server;
    return;
  }
  const auto is_same = [&](const auto& known) { return known.second == announcement->server; };
  if (servers_.size() == limits::kServersMax || std::ranges::any_of(servers_, is_same)) return;
  servers_[address.text()] = announcement->server;
  on_found_({address, announcement->host});
}

// Loop::run() blocks SIGPIPE, so it gets its own thread and the caller's signal mask is unchanged.
std::vector<DiscoveredServer> discover(u16 port) {
  std::vector<DiscoveredServer> found;
  start_async([&] {
    Loop loop;
    const DiscoveryClient discovery_client(
        loop, port, [&](const DiscoveredServer& discovered) { found.push_back(discovered); });
    Timer end(loop, [&] { loop.stop(); });
    end.once(timeouts().discovery);
    loop.run();
  }).get();
  std::ranges::sort(
      found, {}, [](const DiscoveredServer& one) { return one.host + " " + one.address.text(); });
  return found;
}

}  // namespace dragon::net
