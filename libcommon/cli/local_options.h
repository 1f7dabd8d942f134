// The options that say what a client or a server may use of its own machine, as typed.
#pragma once

#include "cli/command_line.h"
#include "cli/config/section.h"
#include "engine/settings.h"

namespace dragon {

// By default, neither the buffers nor an index take more than the usable memory divided by this.
constexpr u64 kMemoryDefaultShare = 4;

struct LocalOptions {
  struct Defaults {
    std::string kinds;  // As --use takes them.
    u64 memory_bytes_min;
    u64 memory_bytes;
    u64 memory_bytes_per_thread;
  };

  explicit LocalOptions(Defaults given) : defaults(std::move(given)) {}

  void declare(CommandLine& line);
  // `file` has the keys use, threads, memory, readers and io_timeout; `gpus` those of kGpuKeys.
  // This also sets the process's timeout for storage and raises its limit on descriptors.
  WorkerSettings resolve(const Section& file, const Section& gpus) const;

  static inline const Section::Keys kGpuKeys{"enabled",      "device_ids", "memory_limit_percent",
                                             "staging_size", "batch_size", "streams",
                                             "readers"};

  Defaults defaults;
  std::vector<std::string> use;
  std::optional<std::string> threads;
  std::optional<std::string> memory;
  std::optional<std::string> readers;
  std::optional<std::string> io_timeout;
};

}  // namespace dragon
