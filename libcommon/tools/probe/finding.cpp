#include "tools/probe/finding.h"

#include <fmt/core.h>

#include <algorithm>

namespace dragon::probe {
namespace {

std::vector<Verdict> problems_in(const Finding& finding, const Thresholds& thresholds) {
  if (finding.connection_error) return {{Status::critical, finding.connection_error->text()}};
  std::vector<Verdict> problems;
  const size_t gpus = working_devices(finding, WorkerKind::gpu);
  if (working_devices(finding) == 0) problems.push_back({Status::critical, "no device works"});
  if (gpus < thresholds.gpus_min) {
    problems.push_back({Status::critical, fmt::format("{} of {} required", gpus,
                                                      counted(thresholds.gpus_min, "GPU"))});
  }
  for (const protocol::DeviceStatus& device : finding.capabilities->devices) {
    const auto test = finding.tests.find(device.id);
    if (test != finding.tests.end() && !test->second.empty())
      problems.push_back({Status::critical, device.name + ": " + test->second});
    if (!device.fault.empty())
      problems.push_back({Status::warning, device.name + " is withdrawn: " + device.fault});
  }
  for (const std::string& warning : finding.capabilities->warnings)
    problems.push_back({Status::warning, warning});

  const std::optional<Seconds> time = median_round_trip(finding);
  if (!time) return problems;
  const bool is_critical = thresholds.critical && thresholds.critical->alerts_at(*time);
  if (is_critical || (thresholds.warning && thresholds.warning->alerts_at(*time))) {
    problems.push_back({is_critical ? Status::critical : Status::warning,
                        fmt::format("a round trip takes {}", format_interval(*time))});
  }
  return problems;
}

Verdict worst_of(std::vector<Verdict> verdicts, std::string_view separator) {
  std::ranges::stable_sort(verdicts, std::greater(), &Verdict::status);
  Verdict all{verdicts.front().status, ""};
  for (const Verdict& verdict : verdicts)
    all.summary.append(all.summary.empty() ? "" : separator).append(verdict.summary);
  return all;
}

}  // namespace

Verdict judge(const Finding& finding, const Thresholds& thresholds) {
  std::vector<Verdict> problems = problems_in(finding, thresholds);
  if (!problems.empty()) return worst_of(std::move(problems), ", ");
  std::string summary = fmt::format("{} ({})", counted(working_devices(finding), "device"),
                                    counted(working_devices(finding, WorkerKind::gpu), "GPU"));
  if (!finding.tests.empty()) summary += ", digests right";
  if (const auto time = median_round_trip(finding))
    summary += ", round trip " + format_interval(*time);
  return {Status::ok, summary};
}

Verdict judge(const std::vector<Finding>& findings, const Thresholds& thresholds) {
  if (findings.empty()) return {Status::critical, "no server answered the broadcast"};
  std::vector<Verdict> failing;
  size_t devices = 0;
  size_t gpus = 0;
  for (const Finding& finding : findings) {
    const Verdict verdict = judge(finding, thresholds);
    if (verdict.status != Status::ok || findings.size() == 1)
      failing.push_back({verdict.status, finding.name + ": " + verdict.summary});
    devices += working_devices(finding);
    gpus += working_devices(finding, WorkerKind::gpu);
  }
  if (failing.empty()) {
    return {Status::ok, fmt::format("{} servers, {} ({})", findings.size(),
                                    counted(devices, "device"), counted(gpus, "GPU"))};
  }
  if (const size_t well = findings.size() - failing.size(); well != 0)
    failing.push_back({Status::ok, fmt::format("{} OK", counted(well, "other"))});
  return worst_of(std::move(failing), "; ");
}

std::span<const protocol::DeviceStatus> devices_of(const Finding& finding) {
  if (!finding.capabilities) return {};
  return finding.capabilities->devices;
}

std::optional<Seconds> median_round_trip(const Finding& finding) {
  const std::vector<Seconds>& times = finding.round_trips;
  return times.empty() ? std::nullopt : std::optional(times[times.size() / 2]);
}

size_t working_devices(const Finding& finding, std::optional<WorkerKind> kind) {
  if (finding.connection_error || !finding.capabilities) return 0;
  return static_cast<size_t>(std::ranges::count_if(
      finding.capabilities->devices, [&](const protocol::DeviceStatus& device) {
        return device.fault.empty() && device.kind == kind.value_or(device.kind);
      }));
}

}  // namespace dragon::probe
