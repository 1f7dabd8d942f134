// The output of a monitoring plugin, as Nagios and its successors read it.
#pragma once

#include <algorithm>
#include <array>
#include <string>

#include "base/text.h"

namespace dragon {

// The values are the exit statuses.
enum class PluginStatus { ok, warning, critical, unknown };

inline std::string name_of(PluginStatus status) {
  constexpr std::array kNames{"OK", "WARNING", "CRITICAL", "UNKNOWN"};
  return kNames.at(static_cast<size_t>(status));
}

// To a monitoring system, a `|` on any line starts the performance data.
inline std::string plugin_text(std::string text) {
  std::ranges::replace(text, '|', '/');
  return text;
}

// The first line, without performance data or a newline.
inline std::string plugin_line(const std::string& service, PluginStatus status,
                               std::string_view summary) {
  return service + " " + name_of(status) + ": " + plugin_text(escape_controls(summary));
}

}  // namespace dragon
