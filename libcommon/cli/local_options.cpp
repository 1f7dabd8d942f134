#include "cli/local_options.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "base/limits.h"
#include "base/machine.h"
#include "cli/io_timeout.h"

namespace dragon {
namespace {

GpuChoice gpus_in(const Section& section) {
  GpuChoice gpus;
  if (const auto enabled = section.value("enabled")) gpus.enabled = enabled->boolean();
  for (const Value& item : split_at_commas(section.list("device_ids"))) {
    const auto id = static_cast<int>(item.count(0, limits::kDevicesMax - 2));
    if (std::ranges::count(gpus.device_ids, id) == 0) gpus.device_ids.push_back(id);
  }
  if (const auto percent = section.value("memory_limit_percent")) {
    gpus.memory_percent_max = static_cast<unsigned>(std::lround(100 * percent->percentage()));
    if (gpus.memory_percent_max == 0) percent->refuse("must be at least 1");
  }
  GpuTuning& tuning = gpus.tuning;
  if (const auto size = section.value("staging_size"))
    tuning.staging_bytes = size->size(limits::kGpuStagingBytesMin, limits::kGpuStagingBytesMax);
  if (const auto size = section.value("batch_size"))
    tuning.batch_bytes = size->size(limits::kGpuBatchBytesMin, limits::kGpuBatchBytesMax);
  if (const auto count = section.value("streams"))
    tuning.streams = static_cast<unsigned>(count->count(1, limits::kGpuStreamsMax));
  if (const auto count = section.value("readers"))
    tuning.readers = static_cast<unsigned>(count->count(1, limits::kGpuReadersMax));
  return gpus;
}

}  // namespace

void LocalOptions::declare(CommandLine& line) {
  line.section("Workers");
  line.repeatable("--use", defaults.kinds, use,
                  "use only these kinds, which must be there (default: what helps)");
  line.option("-j,--threads", "N", threads, "CPU threads (default: one for each processor)");
  line.option("--memory", "SIZE", memory,
              fmt::format("budget for buffers (default: {} a thread, at least {})",
                          format_size(defaults.memory_bytes_per_thread),
                          format_size(defaults.memory_bytes)));
  line.option("--readers", "N", readers, "reads in flight on each disk (default: what is fastest)");
  declare_io_timeout(line, io_timeout);
}

WorkerSettings LocalOptions::resolve(const Section& file, const Section& gpus) const {
  WorkerSettings settings;
  const std::vector<Value> offered = split_at_commas({{"", defaults.kinds}});
  std::vector<std::string_view> kinds;
  kinds.reserve(offered.size());
  for (const Value& kind : offered) kinds.push_back(kind.text);
  for (const Value& kind : split_at_commas(file.pick("--use", use, "use")))
    settings.use.insert(static_cast<WorkerKind>(kind.choice(kinds)));

  const auto count = [](const std::optional<Value>& value, unsigned otherwise) {
    return value ? static_cast<unsigned>(value->count(1, limits::kThreadsMax)) : otherwise;
  };
  settings.threads = count(file.pick("-j", threads, "threads"),
                           std::min(usable_processors(), limits::kThreadsMax));
  settings.readers = count(file.pick("--readers", readers, "readers"), 0);
  if (const auto timeout = file.pick("--io-timeout", io_timeout, "io_timeout"))
    apply_io_timeout(*timeout);
  const std::optional<Value> budget = file.pick("--memory", memory, "memory");
  const u64 usual =
      std::max(defaults.memory_bytes, defaults.memory_bytes_per_thread * settings.threads);
  settings.memory_bytes_max =
      budget ? budget->size(defaults.memory_bytes_min, kUnlimited)
             : std::max(defaults.memory_bytes_min, usable_memory_bytes() / kMemoryDefaultShare);
  settings.memory_bytes =
      budget ? settings.memory_bytes_max
             : std::max(defaults.memory_bytes_min, std::min(usual, settings.memory_bytes_max));
  settings.descriptors_max = raise_descriptor_limit();
  settings.level = chosen_simd_level();
  settings.gpus = gpus_in(gpus);
  return settings;
}

}  // namespace dragon
