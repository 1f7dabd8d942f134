// Findings as dragon-probe prints them. Each format escapes the text that servers send.
#pragma once

#include "formats/json.h"
#include "formats/metrics.h"
#include "formats/worker_view.h"
#include "tools/probe/finding.h"

namespace dragon::probe {

// A monitoring plugin's first line, without its performance data.
std::string status_line(const Verdict& verdict);

// `verbosity` is the number of -v options.
std::string as_text(const Report& report, size_t verbosity);
Json as_json(const Report& report);
Metrics as_metrics(const Report& report);
// As dragon_gpu.yaml. A server that cannot be used now is there, but not enabled.
std::string as_configuration(const std::vector<Finding>& findings,
                             const std::optional<std::string>& key_file);

// For the live view: a row for each device, and one for each server that did not answer.
std::vector<WorkerRow> as_rows(const std::vector<Finding>& findings);

}  // namespace dragon::probe
