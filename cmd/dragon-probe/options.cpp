#include "options.h"

#include "base/error.h"
#include "base/limits.h"
#include "cli/listen_options.h"
#include "io/output.h"

namespace dragon {
namespace {

const CommandLine::Text kText{
    "dragon-probe", "[ADDRESS...]",
    "Check on dragon-serve, as a monitoring plugin does: exit 0 OK, 1 WARNING, 2 CRITICAL, 3 "
    "UNKNOWN.\n"
    "With no ADDRESS it probes the configured servers. With --web it serves a live dashboard.",
    "  dragon-probe localhost\n"
    "  dragon-probe -H gpu1.example.org --key-file cluster.key --deep --require-gpus 2 -w 0.05\n"
    "  dragon-probe --format prometheus -o dragon.prom\n"
    "  dragon-probe --web 8080 --audit-db data.db\n"
    "  dragon-probe --discover --key-file cluster.key --format yaml > dragon_gpu.yaml\n"
    "  dragon-probe --local\n"};

// The options as they were typed.
struct Given {
  void declare(CommandLine& line);

  WorkerOptions workers;
  std::optional<std::string> port, timeout, count, warning, critical, gpus, format, output;
  std::optional<std::string> web, overdue;
  std::vector<std::string> allowed, databases;
  size_t verbosity = 0;
  bool local = false, deep = false, watch = false;
};

void Given::declare(CommandLine& line) {
  line.section("What to probe");
  line.repeatable("-H,--hostname", "ADDRESS", workers.remote.addresses, "the same as an operand");
  line.option("-p,--port", "N", port, "for addresses without one (default 9876)");
  line.flag("--local", local, "this machine's own devices, and why it has no GPU");
  workers.remote.declare_access(line);
  line.section("How");
  line.option("-t,--timeout", "SECONDS", timeout,
              "give up after this long (default 10, or 2 with --web)");
  line.option("--count", "N", count, "pings to time (default 3)");
  line.flag("--deep", deep, "have every device hash random data, and check the answer");
  line.option("-w,--warning", "RANGE", warning,
              "WARNING if a round trip takes longer, or is outside START:END");
  line.option("-c,--critical", "RANGE", critical, "the same for CRITICAL");
  line.option("--require-gpus", "N", gpus, "CRITICAL if a server has fewer that work");
  line.section("Output");
  line.option("--format", "text|json|prometheus|yaml", format,
              "default text; yaml is a dragon_gpu.yaml");
  line.option("-o,--output", "FILE", output, "replace FILE atomically, whatever the status");
  line.counted_flag("-v,--verbose", verbosity, "add details to the text; up to three times");
  line.flag("--watch", watch, "probe again every two seconds, until interrupted");
  line.section("Dashboard");
  line.option("--web", "[ADDRESS:]PORT", web, "keep probing, and serve a page (on 127.0.0.1)");
  line.repeatable("--allow", "CIDR", allowed, "who may see it; needed on any other address");
  line.repeatable("--audit-db", "FILE", databases, "also show this database of dragon-audit");
  line.option("--overdue", "DURATION", overdue,
              "warn of files not verified for this long (default 30d)");
}

ProbeOutput output_of(const Given& given) {
  ProbeOutput output{
      static_cast<ProbeFormat>(Value{"--format", given.format.value_or("text")}.choice(
          {"text", "json", "prometheus", "yaml"})),
      given.output && given.output != "-" ? std::optional(Value{"-o", *given.output}.path())
                                          : std::nullopt,
      given.verbosity};
  const RemoteOptions& remote = given.workers.remote;
  for (const auto& input : {remote.config_path(), remote.key_file}) {
    if (input && output.file) refuse_to_overwrite({*input}, *output.file);
  }
  return output;
}

std::optional<probe::Threshold> threshold_in(const char* option,
                                             const std::optional<std::string>& text) {
  if (!text) return {};
  const std::optional<probe::Threshold> threshold = probe::Threshold::parse(*text);
  if (!threshold)
    Value{option, *text}.refuse(
        "not a time such as 0.5 or 50ms, or a range such as 0.001:0.5, 1:, ~:1 or @1:2");
  return threshold;
}

dashboard::Settings dashboard_of(const Given& given, const CommandLine& line) {
  line.refuse({"Output"}, "--web writes no report; see /api/status and /metrics");
  line.refuse({"--local"}, "--web shows servers; start dragon-serve here, and name localhost");
  line.refuse({"--deep"}, "it is too costly for --web, which probes every second");
  const Value address{"--web", given.web.value_or("")};
  dashboard::Settings settings{http_address(address),
                               networks_in(values_of("--allow", given.allowed))};
  if (settings.allowed.empty() && !dashboard::is_on_loopback(settings.address))
    address.refuse(
        "the dashboard has no login, so beyond loopback it needs --allow CIDR to say who may see "
        "it");
  if (given.databases.size() > limits::kAuditsShownMax)
    throw UsageError("--audit-db",
                     "there can be at most " + counted(limits::kAuditsShownMax, "database"));
  for (const Value& database : values_of("--audit-db", given.databases))
    settings.databases.push_back(database.path());
  if (given.databases.empty()) line.refuse({"--overdue"}, "it needs --audit-db");
  settings.overdue = Value{"--overdue", given.overdue.value_or("30d")}.duration();
  return settings;
}

ProbeSettings settings_of(Given& given, const CommandLine& line) {
  RemoteOptions& remote = given.workers.remote;
  remote.address_option = "the address";
  if (given.port && remote.addresses.empty()) remote.addresses.emplace_back("localhost");
  const Section file = remote.load_file();
  ProbeSettings settings{.workers = given.workers.local.resolve(
                             file, file.section("local_gpus", LocalOptions::kGpuKeys)),
                         .local = given.local,
                         .watch = given.watch};
  if (given.web) {
    settings.dashboard = dashboard_of(given, line);
  } else {
    line.refuse({"Dashboard"}, "it means something only with --web");
  }

  if (!given.local || remote.discovers) settings.workers.discovery = remote.resolve_discovery(file);
  if (const auto key = file.pick("--key-file", remote.key_file, "key_file"))
    settings.key_file = Root().real_path(key->path());
  if ((!given.local && !remote.discovers) || !remote.addresses.empty()) {
    settings.workers.servers = remote.resolve(
        file, given.port ? static_cast<u16>(Value{"-p", *given.port}.count(1, 0xffff))
                         : net::kPortDefault);
  }
  if (settings.workers.servers.empty() && !settings.workers.discovery) {
    if (!given.local && given.databases.empty())
      throw UsageError("no server is configured", given.web
                                                      ? "give an ADDRESS, --discover or --audit-db"
                                                      : "give an ADDRESS, --discover or --local");
    line.refuse({"--count", "--warning", "--critical"},
                "it is about round trips, and no server is probed");
  }

  const Value deadline{"-t", given.timeout.value_or(given.web ? "2" : "10")};
  settings.options = {ticks(deadline.duration()),
                      Value{"--count", given.count.value_or("3")}.count(1, 1'000'000), given.deep};
  if (settings.options.deadline == Clock::duration()) deadline.refuse("must be more than 0");
  settings.thresholds = {
      threshold_in("-w", given.warning), threshold_in("-c", given.critical),
      Value{"--require-gpus", given.gpus.value_or("0")}.count(0, limits::kDevicesMax)};
  return settings;
}

}  // namespace

std::optional<ProbeSettings> parse_probe_options(int argc, const char* const* argv,
                                                 ProbeOutput& output) {
  CommandLine line(kText);
  Given given;
  given.declare(line);
  std::optional<std::vector<std::string>> operands;
  try {
    operands = line.parse(argc, argv);
  } catch (const UsageError&) {
    // Without such a format, the mistyped option may be what says that the file is configuration.
    if (given.format == "prometheus" || given.format == "json") output = output_of(given);
    throw;
  }
  if (!operands) return {};
  if (!given.web) output = output_of(given);
  std::vector<std::string>& addresses = given.workers.remote.addresses;
  addresses.insert(addresses.end(), operands->begin(), operands->end());
  return settings_of(given, line);
}

}  // namespace dragon
