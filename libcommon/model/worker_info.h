// What is known of a worker before it has done anything, and the ways in which it can let a task
// down.
#pragma once

#include <string>
#include <string_view>

#include "model/task.h"

namespace dragon {

// The values travel on the wire.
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
  // How many tasks it should hold to stay busy: without long messages, and with them.
  size_t window = 0;
  size_t long_window = 0;
  // The memory that it has for all its tasks together, and for one.
  u64 window_bytes = kUnlimited;
  u64 task_bytes_max = kUnlimited;
};

struct WorkerInfo {
  std::string name;
  WorkerKind kind = WorkerKind::cpu;
  Abilities abilities;
  Seconds latency{};  // There and back.
  // Of a GPU: its own memory, NVIDIA's identifier in hex, and how much of the memory it has taken.
  u64 memory_bytes = 0;
  std::string uuid{};
  u64 ring_bytes = 0;
  // Of a server's device: what it is there, and the servers on the way to it, nearest first.
  WorkerKind remote_kind = WorkerKind::remote;
  std::vector<u64> route{};
};

// Why a task came back without a result. Each kind is counted apart.
enum class RetryReason {
  failed,       // The worker refused it, or failed at it.
  worker_lost,  // The worker was lost.
  transient,    // It was damaged on the way, or the worker was short of memory and has made room.
};

}  // namespace dragon
