// A Summary as text, for people and for monitoring systems.
#pragma once

#include "formats/json.h"
#include "formats/metrics.h"
#include "formats/plugin.h"
#include "tools/audit/summary.h"

namespace dragon::audit {

enum class SummaryFormat { text, jsonl, nagios, prometheus };

struct SummaryStyle {
  SummaryFormat format = SummaryFormat::text;
  std::string root{};
  bool is_for_file = false;  // If so, text and jsonl say when they were written too.
};

PluginStatus plugin_status(const Summary& summary);
// The reasons for that status, on one line.
std::string problems_of(const Summary& summary);

Json as_json(const Summary& summary);
// `labels` is one label, which tells the audits apart.
void add_metrics(Metrics& metrics, const Metrics::Labels& labels, const Summary& summary);
void add_failure_metrics(Metrics& metrics, const Metrics::Labels& labels);

// These end in a newline.
std::string format_summary(const Summary& summary, const SummaryStyle& style);
// What stands in for a summary that cannot be made.
std::string format_failure(const std::string& cause, const SummaryStyle& style);

}  // namespace dragon::audit
