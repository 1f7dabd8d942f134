// The two datagrams of discovery. No I/O. Anyone may have sent one, so whatever is not a complete,
// valid datagram of the expected type decodes to nullopt.
#pragma once

#include <optional>

#include "protocol/frame.h"

namespace dragon::protocol {

struct Query {
  u64 nonce;
};

// The server's IP address is the datagram's source address.
struct Announcement {
  u64 nonce;
  u64 server;  // As in CAPABILITIES.
  u16 port;
  std::string host;
};

std::vector<u8> to_datagram(const Query& query);
// Always shorter than a query.
std::vector<u8> to_datagram(const Announcement& announcement);

std::optional<Query> query_in(std::span<const u8> datagram);
std::optional<Announcement> announcement_in(std::span<const u8> datagram);

}  // namespace dragon::protocol
