#include "cli/listen_options.h"

namespace dragon {

net::Address http_address(const Value& value) {
  const size_t colon = value.text.rfind(':');
  const bool has_host = colon != std::string::npos;
  const std::optional<u64> port = parse_count(value.text.substr(has_host ? colon + 1 : 0));
  if (!port || *port > 0xffff || colon == 0)
    value.refuse("not a port, or an address and a port such as 0.0.0.0:9877");
  net::Address address =
      net::Address::parse(value.subject(), has_host ? value.text.substr(0, colon) : "127.0.0.1",
                          static_cast<u16>(*port));
  if (address.kind != net::Address::Kind::tcp) value.refuse("it must be a TCP address");
  return address;
}

std::vector<net::Network> networks_in(const std::vector<Value>& lists) {
  std::vector<net::Network> networks;
  for (const Value& range : split_at_commas(lists)) {
    const std::optional<net::Network> network = net::Network::parse(range.text);
    if (!network) range.refuse("not an address or a range such as 10.0.0.0/8 or fd00::/16");
    networks.push_back(*network);
  }
  return networks;
}

}  // namespace dragon
