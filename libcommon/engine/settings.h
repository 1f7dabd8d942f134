// What a run may use, with every default already worked out.
#pragma once

#include <set>

#include "engine/schedule/strategy.h"
#include "engine/workers/gpu/gpu.h"
#include "engine/workers/remote/remote.h"
#include "io/walk_calls.h"

namespace dragon {

struct GpuChoice {
  bool enabled = true;
  std::vector<int> device_ids;  // Empty for all.
  unsigned memory_percent_max = 100;
  GpuTuning tuning{};
};

struct WorkerSettings {
  bool allows(WorkerKind kind) const { return use.empty() || use.contains(kind); }
  bool has_servers() const { return (!servers.empty() || discovery) && allows(WorkerKind::remote); }
  // With --readers, the walk too makes no more calls at once than that.
  WalkThreads walk_threads() const {
    return {readers != 0 ? std::min(readers, limits::kWalkThreadsMax) : limits::kWalkThreadsMax,
            WalkThreads::needed_for(threads)};
  }
  GpuSettings gpu_settings(const AlgorithmSet& algorithms) const {
    return {algorithms,  threads,         memory_bytes,
            gpus.tuning, gpus.device_ids, gpus.memory_percent_max,
            level};
  }
  // Stops servers from reading shared storage themselves. Use it when a verification must read the
  // disk, since a server might read its own page cache instead.
  void ignore_shares() {
    for (RemoteSettings& server : servers) server.shares.clear();
    if (discovery) discovery->pattern.shares.clear();
  }
  // Runs discovery synchronously and appends to `servers`, for a tool that needs them all at once.
  void discover_servers_now() {
    if (!discovery) return;
    for (const net::DiscoveredServer& discovered : net::discover(discovery->port))
      servers.push_back(discovery->server_at(discovered));
    discovery.reset();
  }

  // From --use: these kinds are required, and no others are used. If empty, use any that help.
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
  // Without --memory: how far `memory_bytes` may grow while several devices are being read.
  u64 memory_bytes_max = 0;
};

}  // namespace dragon
