// Probes servers, or this machine's devices. Both functions block, and return by the deadline.
#pragma once

#include "engine/settings.h"
#include "tools/probe/finding.h"

namespace dragon::probe {

struct ProbeOptions {
  Clock::duration deadline{};
  size_t pings = 1;
  bool deep = false;  // Whether each device is to hash a Challenge.
};

// Probes all the servers concurrently. The findings are in the order of `servers`.
std::vector<Finding> probe_servers(const std::vector<RemoteSettings>& servers,
                                   const ProbeOptions& options);

Finding probe_this_machine(const WorkerSettings& settings, const ProbeOptions& options);

}  // namespace dragon::probe
