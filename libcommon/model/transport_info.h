// How bulk data gets to a server.
#pragma once

#include <string>
#include <vector>

namespace dragon {

struct TransportInfo {
  std::string name;                           // tcp, unix, ssh or ucx.
  std::vector<std::string> ucx_transports{};  // What UCX has chosen.
  std::string ucx_failure{};                  // Why UCX is not used, though both ends would.
};

}  // namespace dragon
