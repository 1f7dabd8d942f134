// Guesses what limits a run's speed at one moment. A single sample can mislead, so the progress
// display shows the most common of the last few.
#pragma once

#include <algorithm>
#include <array>

#include "engine/status.h"

namespace dragon {

enum class Bottleneck { input, storage, rate, processors, serial_digest, gpus, servers, sink };

constexpr std::array<std::string_view, 8> kBottleneckNames{
    "the input",
    "the storage",
    "--rate",
    "the processors",
    "a serial digest, which has one core for each file",
    "the GPUs",
    "the servers or the network",
    "the output or the index"};

struct LoadSample {
  // Since the last sample: the share of the time for which the sink was busy, and the share of
  // the threads' time that went into computing.
  double sink_busy = 0;
  double computing = 0;
  bool is_reading = false;
  bool has_rate = false;
  bool awaits_input = false;  // The job has room for more input.
  unsigned threads = 1;
};

inline Bottleneck diagnose(const LoadSample& load, const std::vector<WorkerStats>& workers) {
  std::array<size_t, 3> held{};
  for (const WorkerStats& worker : workers)
    held.at(static_cast<size_t>(worker.info.kind)) += worker.queued;
  const auto [on_cpu, on_gpus, on_servers] = held;

  if (load.sink_busy > 0.6) return Bottleneck::sink;
  if (load.computing > 0.85) return Bottleneck::processors;
  if (load.is_reading) return load.has_rate ? Bottleneck::rate : Bottleneck::storage;
  if (on_cpu >= load.threads) return Bottleneck::processors;
  if (on_gpus + on_servers != 0)
    return on_gpus > on_servers ? Bottleneck::gpus : Bottleneck::servers;
  return load.awaits_input || on_cpu == 0 ? Bottleneck::input : Bottleneck::serial_digest;
}

}  // namespace dragon
