#include "cli/worker_options.h"

#include "base/error.h"
#include "base/limits.h"
#include "base/machine.h"

namespace dragon {
namespace {

// The share of other workers' results that the CPU computes again.
constexpr double kCrossCheckDefault = 0.001;

}  // namespace

std::string WorkerOptions::help() {
  std::string text = "Strategies:";
  for (const std::string_view name : kStrategyNames) text.append(" ").append(name);
  return text;
}

void WorkerOptions::declare(CommandLine& line) {
  local.declare(line);
  line.choices("STRATEGY", {kStrategyNames.begin(), kStrategyNames.end()});
  line.option("--strategy", "STRATEGY", strategy,
              "how work is shared out (default earliest-finish)");
  line.option("--cross-check", "PERCENT", cross_check,
              "redo this much of GPUs' and servers' work here (default 0.1)");
  remote.declare(line);
}

void WorkerOptions::declare_reading(CommandLine& line) {
  line.section("Sparing the storage");
  line.option("--rate", "SIZE", rate, "read at most this much a second from each disk");
  line.flag("--direct", is_direct, "read the disk, and leave the page cache alone");
}

WorkerSettings WorkerOptions::resolve() const {
  const Section file = remote.load_file();
  WorkerSettings settings = local.resolve(file, file.section("local_gpus", LocalOptions::kGpuKeys));
  settings.servers = remote.resolve(file);
  settings.discovery = remote.resolve_discovery(file);
  if (settings.discovery && !settings.discovery->pattern.route.key)
    throw UsageError("--discover", "anyone can answer a broadcast, so it needs --key-file");

  if (const auto limit = file.pick("--rate", rate, "rate"))
    settings.rate = limit->size(limits::kRateMin, kUnlimited);
  settings.is_direct = is_direct || (file.value("direct") && file.value("direct")->boolean());

  Policy& policy = settings.policy;
  if (const auto prefers = file.value("prefer_local"); prefers && prefers->boolean())
    policy.strategy = Strategy::prefer_local;
  if (const auto name = file.pick("--strategy", strategy, "strategy"))
    policy.strategy = static_cast<Strategy>(name->choice(kStrategyNames));
  if (const auto percent = file.value("local_saturation_percent"))
    policy.local_saturation = percent->percentage();
  if (const auto threshold = file.value("score_threshold"))
    policy.score_threshold = threshold->decimal(0, 1e9);
  policy.processors_are_scarce = settings.threads >= usable_processors();

  const std::optional<Value> percent =
      file.pick("--cross-check", cross_check, "cross_check_percent");
  settings.cross_check = percent ? percent->percentage() : kCrossCheckDefault;
  return settings;
}

}  // namespace dragon
