// What a probe has learnt of one server, or of this machine, and how bad that is.
#pragma once

#include <map>

#include "formats/plugin.h"
#include "net/address.h"
#include "protocol/connection_error.h"
#include "protocol/messages.h"
#include "tools/probe/threshold.h"

namespace dragon::probe {

struct Finding {
  std::string name;
  net::Address address{};
  std::optional<protocol::ConnectionError> connection_error{};
  std::optional<protocol::Capabilities> capabilities{};
  bool is_encrypted = false;
  std::vector<Seconds> round_trips{};  // Sorted, shortest first.
  // For each tested device: the error, or an empty string if it passed.
  std::map<protocol::DeviceId, std::string> tests{};
  std::string gpu_absence{};  // Of this machine: why it has no GPU.
  i64 time = milliseconds_now();
};

using Status = PluginStatus;

struct Thresholds {
  std::optional<Threshold> warning;
  std::optional<Threshold> critical;
  size_t gpus_min = 0;
};

struct Verdict {
  Status status = Status::ok;
  std::string summary;
};

Verdict judge(const Finding& finding, const Thresholds& thresholds);
// The worst status of all, with the failing servers first in the summary.
Verdict judge(const std::vector<Finding>& findings, const Thresholds& thresholds);

struct Report {
  std::vector<Finding> findings;
  Thresholds thresholds{};
  Verdict verdict = judge(findings, thresholds);
};

std::span<const protocol::DeviceStatus> devices_of(const Finding& finding);
std::optional<Seconds> median_round_trip(const Finding& finding);
// Of any kind, if none is given.
size_t working_devices(const Finding& finding, std::optional<WorkerKind> kind = {});

}  // namespace dragon::probe
