#include "tools/probe/formats.h"

#include <fmt/ranges.h>

#include <algorithm>

#include "base/text.h"
#include "formats/json.h"
#include "formats/metrics.h"
#include "formats/table.h"

namespace dragon::probe {
namespace {

using protocol::DeviceStatus;

std::span<const DeviceStatus> devices_of(const Finding& finding) {
  return finding.capabilities ? std::span(finding.capabilities->devices)
                              : std::span<const DeviceStatus>();
}

std::vector<std::string> algorithms_of(const DeviceStatus& device) {
  std::vector<std::string> names;
  for (const kernels::AlgorithmInfo& row : kernels::all_algorithms()) {
    if (device.abilities.algorithms.test(static_cast<size_t>(row.id))) names.emplace_back(row.name);
  }
  return names;
}

std::vector<std::string> transports_of(const Finding& finding) {
  if (finding.address.place.empty()) return {};
  std::vector<std::string> names{finding.address.kind_name()};
  if (finding.capabilities->features.ucx) names.emplace_back("ucx");
  return names;
}

std::optional<bool> passed_test(const Finding& finding, const DeviceStatus& device) {
  const auto test = finding.tests.find(device.id);
  return test == finding.tests.end() ? std::nullopt : std::optional(test->second.empty());
}

std::string performance_data(const std::vector<Finding>& findings, const Thresholds& thresholds) {
  const auto seconds = [](const std::optional<Seconds>& time) {
    return time ? fmt::format("{:.6f}", time->count()) : "";
  };
  std::string data;
  for (const Finding& finding : findings) {
    std::string prefix =
        findings.size() == 1 ? "" : plugin_text(escape_controls(finding.name)) + " ";
    std::ranges::replace_if(
        prefix, [](char c) { return c == '\'' || c == '='; }, '_');
    const auto add = [&](std::string_view label, const std::string& value) {
      data += fmt::format(" {0}{1}{2}{0}={3}", prefix.empty() ? "" : "'", prefix, label, value);
    };
    if (const auto time = median_round_trip(finding))
      add("rtt", fmt::format("{}s;{};{};0", seconds(time), seconds(thresholds.warning),
                             seconds(thresholds.critical)));
    add("devices", fmt::format("{};;;0", working_devices(finding)));
    add("gpus", fmt::format("{};;;0", working_devices(finding, WorkerKind::gpu)));
    if (finding.capabilities && finding.capabilities->clients_max != 0)
      add("clients", fmt::format("{};;;0;{}", finding.capabilities->clients,
                                 finding.capabilities->clients_max));
  }
  return data;
}

std::string describe_server(const Finding& finding) {
  const protocol::Capabilities& server = *finding.capabilities;
  std::string line = fmt::format("{}: {} on {}", finding.name, server.software, server.host);
  if (server.clients_max != 0)
    line += fmt::format(", {}, {} of {} clients", finding.is_encrypted ? "TLS" : "plain text",
                        server.clients, server.clients_max);
  if (const auto time = median_round_trip(finding)) {
    line += fmt::format(", round trip {} ({} to {})", format_interval(*time),
                        format_interval(finding.round_trips.front()),
                        format_interval(finding.round_trips.back()));
  }
  if (const std::vector<std::string> names = transports_of(finding); !names.empty())
    line += fmt::format(", data by {}", fmt::join(names, " or "));
  for (const std::string& directory : server.exports)
    line += ", exports " + (directory.empty() ? "/" : directory);
  if (!finding.gpu_absence.empty()) line += "; no GPU: " + finding.gpu_absence;
  return escape_controls(line) + "\n";
}

Json device_json(const Finding& finding, const DeviceStatus& device) {
  return Json::object()
      .add("id", device.id)
      .add("name", device.name)
      .add("kind", dragon::name_of(device.kind))
      .add("healthy", device.fault.empty())
      .add("fault", device.fault.empty() ? Json() : Json(device.fault))
      .add("test_passed", passed_test(finding, device))
      .add("memory_bytes", device.memory_bytes)
      .add("memory_bytes_used", device.memory_bytes_used)
      .add("queued", device.queued)
      .add("bytes_done", device.bytes_done)
      .add("blocks_done", device.blocks_done)
      .add("errors", device.errors)
      .add("utilisation_percent", device.utilisation_percent)
      .add("celsius", device.celsius)
      .add("algorithms", algorithms_of(device));
}

}  // namespace

std::string status_line(const Verdict& verdict) {
  return plugin_line("DRAGON", verdict.status, verdict.summary);
}

std::string as_text(const std::vector<Finding>& findings, const Thresholds& thresholds) {
  const auto reading = [](const std::optional<u8>& value, const char* unit) {
    return value ? std::to_string(*value) + unit : "-";
  };
  Table table(
      {"SERVER", "DEVICE", "STATE", "MEMORY", "USED", "QUEUE", "LOAD", "TEMP", "ALGORITHMS"},
      "lllrrrrrl");
  std::string servers;
  for (const Finding& finding : findings) {
    if (finding.capabilities) servers += describe_server(finding);
    for (const DeviceStatus& device : devices_of(finding)) {
      const std::optional<bool> passed = passed_test(finding, device);
      const std::string algorithms = fmt::to_string(fmt::join(algorithms_of(device), ","));
      table.add({finding.name, device.name,
                 !device.fault.empty() ? "withdrawn"
                 : !passed             ? "ok"
                 : *passed             ? "verified"
                                       : "failed",
                 format_bytes(static_cast<double>(device.memory_bytes)),
                 format_bytes(static_cast<double>(device.memory_bytes_used)),
                 std::to_string(device.queued), reading(device.utilisation_percent, "%"),
                 reading(device.celsius, "C"), algorithms});
    }
  }
  return status_line(judge(findings, thresholds)) + " |" + performance_data(findings, thresholds) +
         "\n" + (servers.empty() ? "" : plugin_text(table.text() + servers));
}

std::string as_json(const std::vector<Finding>& findings, const Thresholds& thresholds) {
  std::vector<Json> servers;
  for (const Finding& finding : findings) {
    const Verdict verdict = judge(finding, thresholds);
    std::vector<double> times;
    for (const Seconds time : finding.round_trips) times.push_back(time.count());
    std::vector<Json> devices;
    for (const DeviceStatus& device : devices_of(finding))
      devices.push_back(device_json(finding, device));
    Json server =
        Json::object()
            .add("name", finding.name)
            .add("status", name_of(verdict.status))
            .add("summary", verdict.summary)
            .add("error",
                 finding.connection_error ? Json(finding.connection_error->name()) : Json())
            .add("round_trip_seconds", times)
            .add("devices", devices);
    if (const std::optional<protocol::Capabilities>& known = finding.capabilities) {
      server.add("software", known->software)
          .add("host", known->host)
          .add("encrypted", finding.is_encrypted)
          .add("transports", transports_of(finding));
      server.add("clients", known->clients).add("max_clients", known->clients_max);
      server.add("exports", known->exports).add("warnings", known->warnings);
    }
    if (!finding.gpu_absence.empty()) server.add("gpu_absence", finding.gpu_absence);
    servers.push_back(std::move(server));
  }
  const Verdict verdict = judge(findings, thresholds);
  return Json::object()
             .add("status", name_of(verdict.status))
             .add("summary", verdict.summary)
             .add("servers", servers)
             .text() +
         "\n";
}

std::string as_prometheus(const std::vector<Finding>& findings, const Thresholds& thresholds) {
  Metrics metrics;
  for (const Finding& finding : findings) {
    const Metrics::Labels server{{"server", finding.name}};
    metrics.gauge("dragon_probe_up", "Whether the server answered.", server,
                  finding.connection_error ? 0 : 1);
    metrics.gauge("dragon_probe_status", "0 OK, 1 WARNING, 2 CRITICAL.", server,
                  static_cast<double>(judge(finding, thresholds).status));
    if (const auto time = median_round_trip(finding))
      metrics.gauge("dragon_probe_round_trip_seconds", "The median of the pings.", server,
                    time->count());
    if (finding.capabilities) metrics.add_server(server, *finding.capabilities);
  }
  return metrics.text();
}

// A string in JSON is one in YAML too.
std::string as_configuration(const std::vector<Finding>& findings,
                             const std::optional<std::string>& key_file) {
  std::string text = key_file
                         ? "key_file: " + json_string(*key_file) + "\n"
                         : "# No key vouches for these servers. Keep only those that you know.\n";
  text += "remote_gpus:\n";
  for (const Finding& finding : findings) {
    const net::Address& address = finding.address;
    const bool is_tcp = address.kind == net::Address::Kind::tcp;
    if (address.place.empty()) continue;
    text += fmt::format("  - name: {}\n    hostname: {}\n", json_string(finding.name),
                        json_string(is_tcp ? address.place : address.text()));
    if (is_tcp) text += fmt::format("    port: {}\n", address.port);
    text += fmt::format("    enabled: {}  # {}\n", !finding.connection_error,
                        json_string(finding.connection_error ? finding.connection_error->text()
                                                             : finding.capabilities->host));
  }
  return text;
}

std::vector<WorkerRow> as_rows(const std::vector<Finding>& findings) {
  using enum WorkerRow::State;
  std::vector<WorkerRow> rows;
  for (const Finding& finding : findings) {
    if (finding.connection_error) {
      rows.push_back(
          {.name = finding.name, .state = absent, .last_error = finding.connection_error->text()});
      continue;
    }
    for (const DeviceStatus& device : devices_of(finding)) {
      const std::string& fault =
          passed_test(finding, device) == false ? finding.tests.at(device.id) : device.fault;
      rows.push_back({finding.name + "/" + device.name,
                      !fault.empty()       ? lost
                      : device.queued != 0 ? busy
                                           : idle,
                      device.bytes_done, device.queued, device.memory_bytes_used, device.errors,
                      fault});
    }
  }
  return rows;
}

}  // namespace dragon::probe
