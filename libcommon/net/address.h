// Addresses as people write them, and as sockets use them.
#pragma once

#include <sys/socket.h>

#include <array>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "kernels/word.h"

namespace dragon::net {

constexpr u16 kPortDefault = 9876;

struct Address {
  enum class Kind { tcp, unix_socket, ssh };

  // `HOST[:PORT]`, `[V6][:PORT]`, a bare IPv6 address, `unix:PATH`, or
  // `ssh://[USER@]HOST[:PORT][/PROGRAM]`. Throws UsageError about `subject`.
  static Address parse(const std::string& subject, std::string_view text,
                       u16 default_port = kPortDefault);

  std::string text() const;
  const char* kind_name() const {
    return kind == Kind::tcp ? "tcp" : kind == Kind::ssh ? "ssh" : "unix";
  }

  Kind kind = Kind::tcp;
  std::string place;  // A host, or a path.
  u16 port = 0;
  // For ssh. An empty user or program, or port 0, selects the default.
  std::string user{};
  std::string program{};
};

struct SocketAddress {
  static SocketAddress of_path(const std::string& path);

  const sockaddr* get() const { return reinterpret_cast<const sockaddr*>(&storage); }
  sockaddr* get() { return reinterpret_cast<sockaddr*>(&storage); }
  // As IPv6, into which IPv4 is mapped. Nothing for a Unix socket.
  std::optional<std::array<u8, 16>> ip() const;
  bool is_loopback() const;
  u16 port() const;
  std::string host() const;
  std::string text() const;

  sockaddr_storage storage{};
  socklen_t size = sizeof storage;
};

struct Resolution {
  std::vector<SocketAddress> addresses;
  std::string failure;  // If there are none.
};

// A DNS lookup may block for a long time. Without `look_up`, host names fail to resolve.
Resolution resolve(const Address& address, bool look_up);

// A range of addresses.
class Network {
 public:
  // `10.0.0.0/8`, `fd00::/16`, or one address.
  static std::optional<Network> parse(std::string_view text);

  bool contains(const SocketAddress& address) const;

 private:
  std::array<u8, 16> prefix_{};
  unsigned bits_ = 0;
};

}  // namespace dragon::net
