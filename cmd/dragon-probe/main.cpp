#include <unistd.h>

#include <future>
#include <thread>

#include "base/error.h"
#include "base/thread.h"
#include "base/timeouts.h"
#include "cli/tool.h"
#include "io/output.h"
#include "options.h"
#include "tools/dashboard/dashboard.h"
#include "tools/probe/formats.h"

namespace dragon {
namespace {

// Servers are probed on another thread, also because an event loop blocks SIGPIPE on its thread.
probe::Report probe_all(const ProbeSettings& settings) {
  WorkerSettings workers = settings.workers;
  workers.discover_servers_now();
  auto servers =
      start_async([&] { return probe::probe_servers(workers.servers, settings.options); });
  std::vector<probe::Finding> findings;
  if (settings.local)
    findings.push_back(probe::probe_this_machine(settings.workers, settings.options));
  for (probe::Finding& finding : servers.get()) findings.push_back(std::move(finding));
  return {std::move(findings), settings.thresholds};
}

std::string formatted(const probe::Report& report, const ProbeOutput& output,
                      const std::optional<std::string>& key_file) {
  if (output.format == ProbeFormat::yaml) return probe::as_configuration(report.findings, key_file);
  if (output.format == ProbeFormat::json) return probe::as_json(report).text() + "\n";
  if (output.format == ProbeFormat::prometheus) return probe::as_metrics(report).text();
  return probe::as_text(report, output.verbosity) +
         (output.file ? "Written at " + date_of(milliseconds_now()) + "\n" : "");
}

void write_report(const probe::Report& report, const ProbeOutput& output,
                  const std::optional<std::string>& key_file = {}) {
  Output destination(output.file.value_or("-"));
  destination.share_with_readers();
  destination.commit(formatted(report, output, key_file));
}

constexpr std::chrono::seconds kWatchInterval{2};

[[noreturn]] void watch_live(const ProbeSettings& settings) {
  StatusArea area(STDOUT_FILENO);
  WorkerView view;
  while (true) {
    const probe::Report report = probe_all(settings);
    view.update(probe::as_rows(report.findings), Clock::now());
    // Redraw between probes too, in case the terminal is resized.
    for (const auto end = Clock::now() + kWatchInterval; Clock::now() < end;) {
      const Screen screen = Screen::of(STDOUT_FILENO);
      Lines lines = view.table(std::max<size_t>(screen.rows, 1) - 1, screen.has_colour);
      lines.insert(lines.begin(), probe::status_line(report.verdict));
      area.show(std::move(lines));
      std::this_thread::sleep_for(kTick);
    }
  }
}

probe::Status run(const ProbeSettings& settings, const ProbeOutput& output, Log& log) {
  if (settings.dashboard) {
    dashboard::serve(*settings.dashboard, settings.workers, settings.options, settings.thresholds,
                     log);
    return probe::Status::ok;
  }
  if (settings.watch && output.format == ProbeFormat::text && !output.file &&
      Screen::of(STDOUT_FILENO).exists())
    watch_live(settings);
  while (true) {
    const probe::Report report = probe_all(settings);
    write_report(report, output, settings.key_file);
    if (!settings.watch) return report.verdict.status;
    std::this_thread::sleep_for(kWatchInterval);
  }
}

// A monitoring system shows only standard output, so that is where an error goes. It must never be
// left with an earlier report either, so the error replaces that too. A list of servers is kept.
void report_failure(const Error& error, const ProbeOutput& output) {
  const probe::Verdict verdict{probe::Status::unknown, error.what()};
  Output("-").commit(probe::status_line(verdict) + "\n");
  if (output.file && output.format != ProbeFormat::yaml) write_report({{}, {}, verdict}, output);
}

}  // namespace
}  // namespace dragon

int main(int argc, char** argv) {
  using namespace dragon;
  constexpr auto kUnknown = static_cast<ExitCode>(probe::Status::unknown);
  const auto work = [&](Log& log) {
    ProbeOutput output;
    try {
      const std::optional<ProbeSettings> settings = parse_probe_options(argc, argv, output);
      return settings ? static_cast<ExitCode>(run(*settings, output, log)) : ExitCode::success;
    } catch (const Error& error) {
      report_failure(error, output);
      return kUnknown;
    }
  };
  return run_tool("dragon-probe", work, kUnknown);
}
