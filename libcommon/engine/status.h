// Snapshots of an engine's workers and of a job, for progress displays, statistics and monitoring.
#pragma once

#include <map>

#include "engine/schedule/worker_state.h"
#include "model/device_info.h"
#include "model/gpu_info.h"

namespace dragon {

struct WorkerStats {
  WorkerInfo info;
  Role role = Role::regular;
  bool is_alive = true;
  bool is_late = false;
  size_t queued = 0;
  u64 queued_bytes = 0;
  u64 tasks = 0;
  u64 bytes = 0;
  u64 bytes_sent = 0;  // Over a bus or a network.
  u64 errors = 0;
  Seconds processor_time{};  // Local CPU time.
  std::string last_error{};
  bool is_banned = false;  // It has returned a wrong digest.
  std::optional<GpuStats> gpu{};
};

struct PoolStatus {
  std::vector<WorkerStats> workers;  // By WorkerId.
  // The servers and GPUs that have never joined, each with the reason.
  std::map<std::string, std::string> absent;
  u64 retries = 0;  // How often a task was given out again.
};

struct JobStatus {
  Clock::time_point time{};  // When it was taken.
  u64 bytes_done = 0;
  u64 bytes_total = 0;  // Of the files submitted so far.
  u64 files_reread = 0;
  bool has_all_input = false;
  bool awaits_input = false;  // The job has room for more input.
  Seconds startup{};          // Spent waiting for workers named by --use.
  Seconds sink_idle{};        // Spent by the sink's thread waiting for results.
  PoolStatus pool{};
  std::vector<DeviceStats> devices{};
};

}  // namespace dragon
