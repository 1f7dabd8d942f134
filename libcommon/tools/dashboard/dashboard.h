// dragon-probe --web: probes servers, reads audits' databases, and serves a page about them.
#pragma once

#include "base/log.h"
#include "tools/dashboard/settings.h"

namespace dragon::dashboard {

// Returns after SIGTERM or SIGINT. Throws Error.
void serve(const Settings& settings, const WorkerSettings& workers,
           const probe::ProbeOptions& options, const probe::Thresholds& thresholds, Log& log);

}  // namespace dragon::dashboard
