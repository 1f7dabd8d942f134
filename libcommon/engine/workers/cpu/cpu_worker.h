// The CPU as one worker: a pool of threads, each reading into a buffer that fits its cache and
// hashing from there in SIMD lanes.
#pragma once

#include "engine/workers/worker.h"
#include "io/storage.h"

namespace dragon {

struct CpuSettings {
  unsigned threads = 1;
  kernels::SimdLevel level = kernels::SimdLevel::portable;
  // For each thread. SIMD lanes are left unused rather than exceed it.
  size_t open_files_max = 1;
};

// How many long messages one thread advances at once under `recipe`.
size_t lanes_for(const Recipe& recipe, const CpuSettings& settings);

// Runs a task synchronously. Its spans must have inline data.
TaskResult run_on_this_thread(const TaskPtr& task, kernels::SimdLevel level);

// The worker has joined by the time this returns.
std::unique_ptr<WorkerGroup> start_cpu(const CpuSettings& settings,
                                       std::shared_ptr<Storage> storage,
                                       std::shared_ptr<WorkerEvents> events);

}  // namespace dragon
