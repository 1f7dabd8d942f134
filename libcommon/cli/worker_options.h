// All the options that say which workers a client uses and how it shares out the work, as typed.
#pragma once

#include "base/limits.h"
#include "cli/local_options.h"
#include "cli/remote_options.h"

namespace dragon {

constexpr u64 kMemoryBytesDefaultMin = 64 * kMiB;
constexpr u64 kMemoryBytesDefaultPerThread = 16 * kMiB;

struct WorkerOptions {
  // The line of --help that lists the strategies.
  static std::string help();

  void declare(CommandLine& line);
  // --rate and --direct.
  void declare_reading(CommandLine& line);
  // Reads the configuration file.
  WorkerSettings resolve() const;

  LocalOptions local{{"cpu,gpu,remote", limits::kMemoryBytesMin, kMemoryBytesDefaultMin,
                      kMemoryBytesDefaultPerThread}};
  RemoteOptions remote;
  std::optional<std::string> strategy;
  std::optional<std::string> cross_check;
  std::optional<std::string> rate;
  bool is_direct = false;
};

}  // namespace dragon
