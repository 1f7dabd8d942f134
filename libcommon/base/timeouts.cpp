#include "base/timeouts.h"

#include <map>
#include <sstream>

#include "base/error.h"
#include "base/machine.h"

namespace dragon {
namespace {

Timeouts read_timeouts() {
  Timeouts values;
  const std::map<std::string, Clock::duration*> by_name{
      {"lease", &values.lease},
      {"hung_storage", &values.hung_storage},
      {"io_grace", &values.io_grace},
      {"gpu_payback", &values.gpu_payback},
      {"gpu_start", &values.gpu_start},
      {"ucx_setup", &values.ucx_setup},
      {"other_gpus", &values.other_gpus},
      {"gpu_silence", &values.gpu_silence},
      {"gpu_stop", &values.gpu_stop},
      {"other_servers", &values.other_servers},
      {"absent_workers", &values.absent_workers},
      {"discovery", &values.discovery},
      {"ping", &values.ping},
      {"server_silence", &values.server_silence},
      {"response", &values.response},
      {"reconnect", &values.reconnect},
      {"offline_retry", &values.offline_retry},
      {"drain", &values.drain},
      {"linger", &values.linger},
      {"dashboard_probe", &values.dashboard_probe},
      {"audit_summary", &values.audit_summary},
      {"commit", &values.commit},
      {"progress_log", &values.progress_log},
      {"benchmark_sample", &values.benchmark_sample}};
  std::istringstream overrides(environment_variable("DRAGON_TIMEOUTS").value_or(""));
  for (std::string item; std::getline(overrides, item, ',');) {
    const size_t equals = item.find('=');
    const auto target = by_name.find(item.substr(0, equals));
    const std::optional<Seconds> duration = parse_duration(item.substr(equals + 1));
    if (target == by_name.end() || !duration)
      throw UsageError("DRAGON_TIMEOUTS",
                       item + " is not the name of a timeout, =, and a duration");
    *target->second = ticks(*duration);
  }
  return values;
}

}  // namespace

const Timeouts& timeouts() {
  static const Timeouts values = read_timeouts();
  return values;
}

}  // namespace dragon
