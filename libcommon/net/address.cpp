#include "net/address.h"

#include <arpa/inet.h>
#include <netdb.h>
#include <sys/un.h>

#include <algorithm>
#include <cstring>
#include <memory>

#include "base/error.h"
#include "base/units.h"

namespace dragon::net {
namespace {

constexpr std::array<u8, 12> kMappedPrefix{0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0xff, 0xff};

bool is_mapped(const std::array<u8, 16>& ip) {
  return std::equal(kMappedPrefix.begin(), kMappedPrefix.end(), ip.begin());
}

bool may_be_host(std::string_view text) {
  return !text.empty() && text[0] != '-' && std::all_of(text.begin(), text.end(), [](char c) {
    return std::isalnum(static_cast<u8>(c)) != 0 ||
           std::string_view(".-_:%").find(c) != std::string_view::npos;
  });
}

Address parse_tcp(const std::string& subject, std::string_view text, u16 default_port) {
  std::string_view host = text;
  std::optional<std::string_view> port;
  const size_t colon = text.rfind(':');
  if (colon != std::string_view::npos && (text.find(':') == colon || text[colon - 1] == ']')) {
    host = text.substr(0, colon);
    port = text.substr(colon + 1);
  }
  if (host.starts_with('[') && host.ends_with(']')) host = host.substr(1, host.size() - 2);
  if (!may_be_host(host) || text.find("://") != std::string_view::npos)
    throw UsageError(subject,
                     "not an address such as HOST, HOST:PORT, [V6]:PORT, unix:PATH or ssh://HOST");
  const std::optional<u64> number = port ? parse_count(*port) : default_port;
  if (!number || *number > 0xffff || (port && *number == 0))
    throw UsageError(subject, "the port must be from 1 to 65535");
  return {Address::Kind::tcp, std::string(host), static_cast<u16>(*number)};
}

// Neither the user nor the host can start with a dash, so ssh cannot mistake them for an option.
Address parse_ssh(const std::string& subject, std::string_view text) {
  const std::string_view login = text.substr(0, text.find('/'));
  const std::string_view program = text.substr(login.size());
  const size_t at = login.rfind('@');
  const bool has_user = at != std::string_view::npos;
  Address address = parse_tcp(subject, login.substr(has_user ? at + 1 : 0), 0);
  address.kind = Address::Kind::ssh;
  address.user = login.substr(0, has_user ? at : 0);
  address.program = program == "/" ? "" : program;
  std::string plain_user = address.user;
  std::erase(plain_user, '@');
  if ((has_user && !may_be_host(plain_user)) || program.find('\0') != std::string_view::npos)
    throw UsageError(subject, "not an address such as ssh://USER@HOST:PORT/PATH/TO/dragon-serve");
  return address;
}

}  // namespace

Address Address::parse(const std::string& subject, std::string_view text, u16 default_port) {
  constexpr std::string_view kUnix = "unix:";
  constexpr std::string_view kSsh = "ssh://";
  if (text.starts_with(kSsh)) return parse_ssh(subject, text.substr(kSsh.size()));
  if (text.starts_with(kUnix)) {
    const std::string path(text.substr(kUnix.size()));
    if (path.empty() || path.size() >= sizeof(sockaddr_un::sun_path) ||
        path.find('\0') != std::string::npos)
      throw UsageError(subject, "a socket's path must be from 1 to 107 bytes long");
    return {Kind::unix_socket, path};
  }

  return parse_tcp(subject, text, default_port);
}

std::string Address::text() const {
  if (kind == Kind::unix_socket) return "unix:" + place;
  const std::string host = place.find(':') != std::string::npos ? "[" + place + "]" : place;
  if (kind == Kind::tcp) return host + ":" + std::to_string(port);
  return "ssh://" + user + (user.empty() ? "" : "@") + host +
         (port == 0 ? "" : ":" + std::to_string(port)) + program;
}

SocketAddress SocketAddress::of_path(const std::string& path) {
  sockaddr_un local{.sun_family = AF_UNIX};
  path.copy(local.sun_path, sizeof local.sun_path - 1);
  SocketAddress address{.size = sizeof local};
  std::memcpy(&address.storage, &local, sizeof local);
  return address;
}

std::optional<std::array<u8, 16>> SocketAddress::ip() const {
  std::array<u8, 16> bytes{};
  if (storage.ss_family == AF_INET6) {
    std::memcpy(bytes.data(), &reinterpret_cast<const sockaddr_in6*>(&storage)->sin6_addr, 16);
  } else if (storage.ss_family == AF_INET) {
    std::copy(kMappedPrefix.begin(), kMappedPrefix.end(), bytes.begin());
    std::memcpy(&bytes[12], &reinterpret_cast<const sockaddr_in*>(&storage)->sin_addr, 4);
  } else {
    return {};
  }
  return bytes;
}

bool SocketAddress::is_loopback() const {
  return !ip() || Network::parse("127.0.0.0/8")->contains(*this) ||
         Network::parse("::1")->contains(*this);
}

std::string SocketAddress::host() const {
  const auto bytes = ip();
  if (!bytes) return "local";
  std::array<char, INET6_ADDRSTRLEN> text{};
  return is_mapped(*bytes) ? ::inet_ntop(AF_INET, &(*bytes)[12], text.data(), text.size())
                           : ::inet_ntop(AF_INET6, bytes->data(), text.data(), text.size());
}

std::string SocketAddress::text() const {
  return ip() ? Address{Address::Kind::tcp, host(), port()}.text() : host();
}

// Both families keep the port in the same place.
u16 SocketAddress::port() const {
  return ntohs(reinterpret_cast<const sockaddr_in*>(&storage)->sin_port);
}

Resolution resolve(const Address& address, bool look_up) {
  if (address.kind == Address::Kind::unix_socket) return {{SocketAddress::of_path(address.place)}};
  const addrinfo wanted{.ai_flags = AI_NUMERICSERV | (look_up ? 0 : AI_NUMERICHOST),
                        .ai_socktype = SOCK_STREAM};
  addrinfo* list = nullptr;
  const int error =
      ::getaddrinfo(address.place.c_str(), std::to_string(address.port).c_str(), &wanted, &list);
  if (error != 0) return {{}, ::gai_strerror(error)};
  const std::unique_ptr<addrinfo, decltype(&::freeaddrinfo)> owner(list, ::freeaddrinfo);
  Resolution resolution;
  for (; list != nullptr; list = list->ai_next) {
    resolution.addresses.push_back({.size = list->ai_addrlen});
    std::memcpy(resolution.addresses.back().get(), list->ai_addr, list->ai_addrlen);
  }
  return resolution;
}

std::optional<Network> Network::parse(std::string_view text) {
  const size_t slash = text.find('/');
  const std::string ip(text.substr(0, slash));
  const bool is_v6 = ip.find(':') != std::string::npos;
  const unsigned width = is_v6 ? 128 : 32;
  Network network;
  if (!is_v6) std::copy(kMappedPrefix.begin(), kMappedPrefix.end(), network.prefix_.begin());
  const std::optional<u64> bits =
      slash == std::string_view::npos ? width : parse_count(text.substr(slash + 1));
  if (!bits || *bits > width || ip.find('\0') != std::string::npos ||
      ::inet_pton(is_v6 ? AF_INET6 : AF_INET, ip.c_str(), &network.prefix_[is_v6 ? 0 : 12]) != 1) {
    return {};
  }
  network.bits_ = static_cast<unsigned>(*bits) + 128 - width;
  return network;
}

bool Network::contains(const SocketAddress& address) const {
  const auto ip = address.ip();
  // ::/0 is all of IPv6, and none of IPv4.
  if (!ip || (is_mapped(*ip) && bits_ < 8 * kMappedPrefix.size())) return false;
  for (unsigned bit = 0; bit < bits_; ++bit) {
    if ((((*ip)[bit / 8] ^ prefix_[bit / 8]) & (0x80 >> bit % 8)) != 0) return false;
  }
  return true;
}

}  // namespace dragon::net
