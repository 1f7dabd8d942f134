// The CUDA devices as workers. This header has no CUDA type in it, and a build without CUDA
// implements it too, finding no devices.
#pragma once

#include <functional>

#include "base/log.h"
#include "base/units.h"
#include "engine/workers/worker.h"
#include "io/storage.h"

namespace dragon {

struct GpuSettings {
  // What the devices will be asked for, and so what they are tested on.
  AlgorithmSet algorithms;
  // The most threads that may read for one device, unless `tuning` gives their number.
  unsigned readers_max = 1;
  // For all the devices together.
  u64 pinned_bytes = 0;
  GpuTuning tuning{};
  // The devices to use, each of which should be there. Empty for all.
  std::vector<int> device_ids;
  // Of each device's own memory.
  unsigned memory_percent_max = 100;
  // For the few bytes that the host hashes itself.
  kernels::SimdLevel level = kernels::SimdLevel::portable;
};

// What the devices will be able to do, if they have enough memory. This does not start CUDA.
Abilities expected_gpu_abilities(const GpuSettings& settings);

// Returns at once. Each device joins when it has passed its known-answer test.
std::unique_ptr<WorkerGroup> start_gpus(const GpuSettings& settings,
                                        std::shared_ptr<Storage> storage,
                                        std::shared_ptr<WorkerEvents> events);

// One device, set up so that its stages can be timed separately.
struct GpuBenchmark {
  enum class Stage { copy, kernel, both };

  int device;
  std::string name;
  bool takes_recipe;  // If not, it can only copy.
  // Processes about `bytes` of random data, checks the digests, and returns the exact byte count.
  std::function<u64(Stage stage, u64 bytes)> run;
};

// Calls `use` for each device that the settings name. Returns the reason to show if `use` was never
// called. Warns of a device that cannot be set up, and throws WorkerError if one fails later.
std::string benchmark_gpus(const GpuSettings& settings, const Recipe& recipe, Log& log,
                           const std::function<void(const GpuBenchmark&)>& use);

}  // namespace dragon
