#include "tools/probe/formats.h"

#include <fmt/ranges.h>

#include <algorithm>

#include "base/text.h"
#include "formats/table.h"

namespace dragon::probe {
namespace {

using protocol::DeviceStatus;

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
  const auto range = [](const std::optional<Threshold>& given) {
    return given ? given->text() : "";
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
      add("rtt", fmt::format("{:.6f}s;{};{};0", time->count(), range(thresholds.warning),
                             range(thresholds.critical)));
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

std::string details_of(const Finding& finding, const Thresholds& thresholds, size_t verbosity) {
  std::string text;
  const auto add = [&](const std::string& line) {
    text += escape_controls(finding.name + ": " + line) + "\n";
  };
  const Verdict verdict = judge(finding, thresholds);
  add(name_of(verdict.status) + ", " + verdict.summary);
  if (!finding.round_trips.empty()) {
    std::vector<std::string> times;
    std::ranges::transform(finding.round_trips, std::back_inserter(times), format_interval);
    add(fmt::format("round trips to {}: {}", finding.address.text(), fmt::join(times, ", ")));
  }
  if (verbosity < 2 || !finding.capabilities) return text;
  const auto bytes = [](u64 count) { return format_bytes(static_cast<double>(count)); };
  for (const DeviceStatus& device : devices_of(finding)) {
    add(fmt::format("{} has hashed {} in {}, with {}", device.name, bytes(device.bytes_done),
                    counted(device.blocks_done, "block"), counted(device.errors, "error")));
  }
  if (const protocol::Capabilities& server = *finding.capabilities;
      verbosity > 2 && server.clients_max != 0) {
    add(fmt::format("a client may have {}, and {} or {} unanswered; a request may have {}",
                    counted(server.connections_max, "connection"),
                    counted(server.window_requests, "request"), bytes(server.window_bytes),
                    bytes(server.request_bytes_max)));
  }
  return text;
}

void add_status(Metrics& metrics, const std::string& server, Status status, i64 time) {
  metrics.gauge("dragon_probe_status", "0 OK, 1 WARNING, 2 CRITICAL, 3 UNKNOWN.",
                {{"server", server}}, static_cast<double>(status));
  metrics.gauge("dragon_probe_timestamp_seconds", "When the server was probed.",
                {{"server", server}}, in_seconds(time));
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

std::string as_text(const Report& report, size_t verbosity) {
  const auto& [findings, thresholds, verdict] = report;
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
  std::string rest = servers.empty() ? "" : table.text() + servers;
  for (const Finding& finding : findings)
    rest += verbosity != 0 ? details_of(finding, thresholds, verbosity) : "";
  return status_line(verdict) + " |" + performance_data(findings, thresholds) + "\n" +
         plugin_text(rest);
}

Json as_json(const Report& report) {
  std::vector<Json> servers;
  for (const Finding& finding : report.findings) {
    const Verdict verdict = judge(finding, report.thresholds);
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
  return Json::object()
      .add("status", name_of(report.verdict.status))
      .add("summary", report.verdict.summary)
      .add("servers", servers)
      .add("time", date_of(milliseconds_now()));
}

// Every sample has a label, so that the files of several probes can share a collector's directory.
Metrics as_metrics(const Report& report) {
  Metrics metrics;
  if (report.findings.empty()) add_status(metrics, "", report.verdict.status, milliseconds_now());
  std::map<std::string, std::string> address_by_name;
  for (const Finding& finding : report.findings) {
    // If two servers have the same name, one's samples must not replace the other's.
    const std::string address = finding.address.text();
    const bool owns_name = address_by_name.emplace(finding.name, address).first->second == address;
    const std::string name = owns_name ? finding.name : finding.name + " at " + address;
    const Metrics::Labels server{{"server", name}};
    metrics.gauge("dragon_probe_up", "Whether the server answered.", server,
                  finding.connection_error ? 0 : 1);
    add_status(metrics, name, judge(finding, report.thresholds).status, finding.time);
    if (const auto time = median_round_trip(finding))
      metrics.gauge("dragon_probe_round_trip_seconds", "The median of the pings.", server,
                    time->count());
    if (finding.capabilities) metrics.add_server(server, *finding.capabilities);
  }
  return metrics;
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
