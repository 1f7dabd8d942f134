#include "tools/serve/settings.h"

#include <algorithm>

namespace dragon::serve {

bool Security::allows(const net::SocketAddress& peer) const {
  return allowed.empty() || !peer.ip() ||
         std::any_of(allowed.begin(), allowed.end(),
                     [&](const net::Network& network) { return network.contains(peer); });
}

// Symbolic links need no check here: beneath the export, the path is opened without following any.
std::optional<size_t> Security::export_holding(const std::string& path) const {
  if ((path + "/").find("/../") != std::string::npos) return {};
  std::optional<size_t> longest;
  for (const std::string& directory : exports) {
    if (is_beneath(path, directory))
      longest = std::max({longest.value_or(0), directory.size(), size_t{1}});
  }
  return longest;
}

}  // namespace dragon::serve
