// A Summary as text, for people and for monitoring systems. Each ends in a newline.
#pragma once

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
std::string format_summary(const Summary& summary, const SummaryStyle& style);
// What stands in for a summary that cannot be made.
std::string format_failure(const std::string& cause, const SummaryStyle& style);

}  // namespace dragon::audit
