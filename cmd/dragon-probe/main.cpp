#include <unistd.h>

#include <future>
#include <thread>

#include "base/error.h"
#include "base/limits.h"
#include "base/thread.h"
#include "base/timeouts.h"
#include "cli/tool.h"
#include "cli/worker_options.h"
#include "io/output.h"
#include "net/address.h"
#include "tools/probe/formats.h"
#include "tools/probe/survey.h"

namespace dragon {
namespace {

const CommandLine::Text kText{
    "dragon-probe", "[ADDRESS...]",
    "Check on dragon-serve, as a monitoring plugin does: exit 0 OK, 1 WARNING, 2 CRITICAL, 3 "
    "UNKNOWN.\n"
    "With no ADDRESS it probes the configured servers.",
    "  dragon-probe localhost\n"
    "  dragon-probe -H gpu1.example.org --key-file cluster.key --deep --require-gpus 2 -w 0.05\n"
    "  dragon-probe --format prometheus > dragon.prom\n"
    "  dragon-probe --discover --key-file cluster.key --format yaml > dragon_gpu.yaml\n"
    "  dragon-probe --local\n"};

enum class Format { text, json, prometheus, yaml };

struct ProbeSettings {
  WorkerSettings workers;
  probe::ProbeOptions options;
  probe::Thresholds thresholds;
  Format format = Format::text;
  std::optional<std::string> key_file;
  bool local = false;
  bool watch = false;
};

std::optional<ProbeSettings> parse_options(int argc, const char* const* argv) {
  CommandLine line(kText);
  ProbeSettings settings;
  WorkerOptions workers;
  RemoteOptions& remote = workers.remote;
  std::optional<std::string> port, timeout, count, warning, critical, gpus, format;
  line.section("What to probe");
  line.repeatable("-H,--hostname", "ADDRESS", remote.addresses, "the same as an operand");
  line.option("-p,--port", "N", port, "for addresses without one (default 9876)");
  line.flag("--local", settings.local, "this machine's own devices, and why it has no GPU");
  remote.declare_access(line);
  line.section("How");
  line.option("-t,--timeout", "SECONDS", timeout, "give up after this long (default 10)");
  line.option("--count", "N", count, "pings to time (default 3)");
  line.flag("--deep", settings.options.deep,
            "have every device hash random data, and check the answer");
  line.option("-w,--warning", "SECONDS", warning, "WARNING if a round trip takes longer");
  line.option("-c,--critical", "SECONDS", critical, "CRITICAL if a round trip takes longer");
  line.option("--require-gpus", "N", gpus, "CRITICAL if a server has fewer that work");
  line.section("Output");
  line.option("--format", "text|json|prometheus|yaml", format,
              "default text; yaml is a dragon_gpu.yaml");
  line.flag("--watch", settings.watch, "probe again every two seconds, until interrupted");
  const auto operands = line.parse(argc, argv);
  if (!operands) return {};

  remote.address_option = "the address";
  remote.addresses.insert(remote.addresses.end(), operands->begin(), operands->end());
  if (port && remote.addresses.empty()) remote.addresses.emplace_back("localhost");
  const Section file = remote.load_file();
  settings.workers =
      workers.local.resolve(file, file.section("local_gpus", LocalOptions::kGpuKeys));
  if (!settings.local || remote.discovers)
    settings.workers.discovery = remote.resolve_discovery(file);
  if (const auto key = file.pick("--key-file", remote.key_file, "key_file"))
    settings.key_file = Root().real_path(key->path());
  if ((!settings.local && !remote.discovers) || !remote.addresses.empty())
    settings.workers.servers = remote.resolve(
        file, port ? static_cast<u16>(Value{"-p", *port}.count(1, 0xffff)) : net::kPortDefault);
  if (settings.workers.servers.empty() && !settings.local && !settings.workers.discovery)
    throw UsageError("no server is configured", "give an ADDRESS, --discover or --local");
  if (settings.workers.servers.empty() && !settings.workers.discovery)
    line.refuse({"--count", "--warning", "--critical"},
                "it is about round trips, and no server is probed");

  const Value deadline{"-t", timeout.value_or("10")};
  settings.options.deadline = ticks(deadline.duration());
  if (settings.options.deadline == Clock::duration()) deadline.refuse("must be more than 0");
  settings.options.pings = Value{"--count", count.value_or("3")}.count(1, 1'000'000);
  if (warning) settings.thresholds.warning = Value{"-w", *warning}.duration();
  if (critical) settings.thresholds.critical = Value{"-c", *critical}.duration();
  settings.thresholds.gpus_min =
      Value{"--require-gpus", gpus.value_or("0")}.count(0, limits::kDevicesMax);
  settings.format = static_cast<Format>(
      Value{"--format", format.value_or("text")}.choice({"text", "json", "prometheus", "yaml"}));
  return settings;
}

// Servers are probed on another thread, also because an event loop blocks SIGPIPE on its thread.
std::vector<probe::Finding> probe_all(const ProbeSettings& settings) {
  WorkerSettings workers = settings.workers;
  workers.discover_servers_now();
  auto servers =
      start_async([&] { return probe::probe_servers(workers.servers, settings.options); });
  std::vector<probe::Finding> findings;
  if (settings.local)
    findings.push_back(probe::probe_this_machine(settings.workers, settings.options));
  for (probe::Finding& finding : servers.get()) findings.push_back(std::move(finding));
  return findings;
}

std::string formatted(const std::vector<probe::Finding>& findings, const ProbeSettings& settings) {
  if (settings.format == Format::yaml) return probe::as_configuration(findings, settings.key_file);
  const auto format = settings.format == Format::text   ? probe::as_text
                      : settings.format == Format::json ? probe::as_json
                                                        : probe::as_prometheus;
  return format(findings, settings.thresholds);
}

constexpr std::chrono::seconds kWatchInterval{2};

[[noreturn]] void watch_live(const ProbeSettings& settings) {
  StatusArea area(STDOUT_FILENO);
  WorkerView view;
  while (true) {
    const std::vector<probe::Finding> findings = probe_all(settings);
    view.update(probe::as_rows(findings), Clock::now());
    // Redraw between probes too, in case the terminal is resized.
    for (const auto end = Clock::now() + kWatchInterval; Clock::now() < end;) {
      const Screen screen = Screen::of(STDOUT_FILENO);
      Lines lines = view.table(std::max<size_t>(screen.rows, 1) - 1, screen.has_colour);
      lines.insert(lines.begin(), probe::status_line(judge(findings, settings.thresholds)));
      area.show(std::move(lines));
      std::this_thread::sleep_for(kTick);
    }
  }
}

probe::Status run(int argc, const char* const* argv, Output& output) {
  const std::optional<ProbeSettings> settings = parse_options(argc, argv);
  if (!settings) return probe::Status::ok;
  if (settings->watch && settings->format == Format::text && Screen::of(STDOUT_FILENO).exists())
    watch_live(*settings);
  while (true) {
    const std::vector<probe::Finding> findings = probe_all(*settings);
    output.commit(formatted(findings, *settings));
    if (!settings->watch) return judge(findings, settings->thresholds).status;
    std::this_thread::sleep_for(kWatchInterval);
  }
}

}  // namespace
}  // namespace dragon

// A monitoring system shows only standard output, so that is where a usage error goes too.
int main(int argc, char** argv) {
  using namespace dragon;
  constexpr auto kUnknown = static_cast<ExitCode>(probe::Status::unknown);
  const auto work = [&](Log& /*log*/) {
    Output output("-");
    try {
      return static_cast<ExitCode>(run(argc, argv, output));
    } catch (const Error& error) {
      output.commit(probe::status_line({probe::Status::unknown, error.what()}) + "\n");
      return kUnknown;
    }
  };
  return run_tool("dragon-probe", work, kUnknown);
}
