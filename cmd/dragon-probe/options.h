// dragon-probe's command line.
#pragma once

#include "cli/worker_options.h"
#include "tools/dashboard/settings.h"

namespace dragon {

enum class ProbeFormat { text, json, prometheus, yaml };

// Where the report goes, and in what form.
struct ProbeOutput {
  ProbeFormat format = ProbeFormat::text;
  std::optional<std::string> file{};
  size_t verbosity = 0;
};

struct ProbeSettings {
  WorkerSettings workers;
  probe::ProbeOptions options{};
  probe::Thresholds thresholds{};
  std::optional<std::string> key_file{};
  bool local = false;
  bool watch = false;
  std::optional<dashboard::Settings> dashboard{};
};

// Sets `output` before it checks anything else, so that an error can be reported there. Returns
// nullopt after --help or --version. Throws Error.
std::optional<ProbeSettings> parse_probe_options(int argc, const char* const* argv,
                                                 ProbeOutput& output);

}  // namespace dragon
