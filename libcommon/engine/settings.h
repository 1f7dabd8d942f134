// What a run may use, with every default already worked out.
#pragma once

#include <set>

#include "engine/schedule/strategy.h"
#include "engine/workers/remote/remote.h"

namespace dragon {

struct GpuChoice {
  bool enabled = true;
  std::vector<int> device_ids;  // Empty for all.
  unsigned memory_percent_max = 100;
};

struct WorkerSettings {
  bool allows(WorkerKind kind) const { return use.empty() || use.contains(kind); }
  bool has_servers() const { return (!servers.empty() || discovery) && allows(WorkerKind::remote); }
  // For a verification that must come from the disk: a server that read shared storage for itself
  // might get its page cache instead.
  void ignore_shares() {
    for (RemoteSettings& server : servers) server.shares.clear();
    if (discovery) discovery->pattern.shares.clear();
  }
  // For a tool that needs the whole list at its start: waits for the answers, and adds them to it.
  void discover_servers_now() {
    if (!discovery) return;
    for (const net::DiscoveredServer& discovered : net::discover(discovery->port))
      servers.push_back(discovery->server_at(discovered));
    discovery.reset();
  }

  // The kinds that must be there, and the only ones to use. Empty for whatever is there and helps.
  std::set<WorkerKind> use;
  unsigned threads = 1;
  u64 memory_bytes = 0;
  unsigned readers = 0;  // See StorageSettings.
  size_t descriptors_max = 0;
  kernels::SimdLevel level = kernels::SimdLevel::portable;
  GpuChoice gpus{};
  std::vector<RemoteSettings> servers{};
  Policy policy{};
  // The share of other workers' results that the CPU computes again.
  double cross_check = 0;
  // See StorageSettings.
  u64 rate = 0;
  bool is_direct = false;
  std::optional<Discovery> discovery{};
};

}  // namespace dragon
