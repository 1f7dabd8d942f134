// A worker's description and capabilities, and the reasons why a task may have to be retried.
#pragma once

#include <string>
#include <string_view>

#include "model/task.h"
#include "model/transport_info.h"

namespace dragon {

// These values are part of the protocol and must not change.
enum class WorkerKind : u8 { cpu, gpu, remote };

constexpr std::string_view name_of(WorkerKind kind) {
  return kind == WorkerKind::cpu ? "cpu" : kind == WorkerKind::gpu ? "gpu" : "remote";
}

// What a worker says it can do.
struct Abilities {
  bool satisfy(const Requirements& requirements) const {
    return (requirements.algorithms & ~algorithms).none() && requirements.bytes <= task_bytes_max &&
           (long_window != 0 || !requirements.long_messages) &&
           (library_state || !requirements.library_state);
  }

  AlgorithmSet algorithms;
  bool library_state = false;
  // How many tasks it needs queued to stay busy: tasks without long messages, and tasks with them.
  size_t window = 0;
  size_t long_window = 0;
  // The most bytes that it accepts in all its tasks together, and in one task.
  u64 window_bytes = kUnlimited;
  u64 task_bytes_max = kUnlimited;
};

struct WorkerInfo {
  std::string name;
  WorkerKind kind = WorkerKind::cpu;
  Abilities abilities;
  Seconds latency{};  // Round-trip time.
  // For a GPU: its total memory, its UUID in hex, and the host memory that is pinned for it.
  u64 memory_bytes = 0;
  std::string uuid{};
  u64 pinned_bytes = 0;
  // For a server's device: its kind on that server, and the servers on its route, nearest first.
  WorkerKind remote_kind = WorkerKind::remote;
  std::vector<u64> route{};
  TransportInfo transport{};
  unsigned threads = 0;  // For the CPU.
};

// Why a task came back without a result. Each reason has its own retry limit.
enum class RetryReason {
  failed,       // The worker refused it, or failed at it.
  worker_lost,  // The worker was lost.
  transient,    // It was corrupted in transit, or the worker was briefly short of memory.
};

}  // namespace dragon
