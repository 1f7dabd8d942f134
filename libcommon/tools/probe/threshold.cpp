#include "tools/probe/threshold.h"

#include <fmt/core.h>

namespace dragon::probe {
namespace {

std::optional<Seconds> parse_bound(std::string_view text) {
  const bool is_negative = text.starts_with('-');
  const std::optional<Seconds> time = parse_duration(text.substr(is_negative ? 1 : 0));
  return time && is_negative ? -*time : time;
}

}  // namespace

std::optional<Threshold> Threshold::parse(std::string_view text) {
  Threshold range{.alerts_inside = text.starts_with('@')};
  if (range.alerts_inside) text.remove_prefix(1);
  if (text.empty() || text == ":") return {};
  if (const size_t colon = text.find(':'); colon != std::string_view::npos) {
    const std::string_view start = text.substr(0, colon);
    if (!start.empty()) range.start = parse_bound(start);
    if (!range.start && start != "~") return {};
    text.remove_prefix(colon + 1);
  }
  if (text.empty()) return range;
  range.end = parse_bound(text);
  if (!range.end || range.start > range.end) return {};
  return range;
}

bool Threshold::alerts_at(Seconds time) const {
  return alerts_inside == (time >= start.value_or(time) && time <= end.value_or(time));
}

std::string Threshold::text() const {
  const auto number = [](Seconds time) { return fmt::format("{:.6f}", time.count()); };
  std::string text = alerts_inside ? "@" : "";
  if (start != Seconds(0) || !end) text += (start ? number(*start) : "~") + ":";
  return end ? text + number(*end) : text;
}

}  // namespace dragon::probe
