#include "base/units.h"

#include <fmt/chrono.h>

#include <algorithm>
#include <array>
#include <cctype>
#include <charconv>
#include <cmath>
#include <limits>

namespace dragon {
namespace {

constexpr std::string_view kPrefixes = "KMGTP";

std::optional<u64> unit_bytes(std::string unit) {
  for (char& c : unit) c = static_cast<char>(std::toupper(static_cast<unsigned char>(c)));
  if (unit.empty() || unit == "B") return 1;
  const size_t power = kPrefixes.find(unit[0]);
  unit.erase(0, 1);
  if (power == std::string_view::npos || !(unit.empty() || unit == "B" || unit == "IB")) return {};
  return u64{1} << (10 * (power + 1));
}

}  // namespace

std::optional<u64> parse_count(std::string_view text) {
  u64 value = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  if (error != std::errc{} || end != text.data() + text.size()) return {};
  return value;
}

std::optional<u64> parse_size(std::string_view text) {
  const size_t number_end = std::min(text.find_first_not_of("0123456789."), text.size());
  std::string digits(text.substr(0, number_end));
  size_t decimals = 0;
  if (const size_t point = digits.find('.'); point != std::string::npos) {
    digits.erase(point, 1);
    decimals = digits.size() - point;
  }
  const std::optional<u64> number = parse_count(digits);
  const std::optional<u64> unit = unit_bytes(std::string(text.substr(number_end)));
  if (!number || !unit) return {};

  __uint128_t bytes = __uint128_t{*number} * *unit;
  for (; decimals != 0; --decimals, bytes /= 10) {
    if (bytes % 10 != 0) return {};
  }
  if (bytes > std::numeric_limits<u64>::max()) return {};
  return static_cast<u64>(bytes);
}

std::optional<double> parse_decimal(std::string_view text) {
  double value = 0;
  const char* const end = text.data() + text.size();
  const auto [stop, error] = std::from_chars(text.data(), end, value, std::chars_format::fixed);
  const bool is_plain = text.find_first_not_of("0123456789.") == std::string_view::npos;
  return is_plain && error == std::errc() && stop == end ? std::optional(value) : std::nullopt;
}

std::optional<Seconds> parse_duration(std::string_view text) {
  constexpr std::array<std::pair<std::string_view, double>, 6> kUnits{
      {{"ms", 0.001}, {"s", 1}, {"m", 60}, {"h", 3600}, {"d", 86400}, {"", 1}}};
  // A century, which a clock's ticks can still hold.
  constexpr double kSecondsMax = 36525.0 * 86400;
  for (const auto& [suffix, seconds] : kUnits) {
    if (!text.ends_with(suffix)) continue;
    const std::optional<double> count = parse_decimal(text.substr(0, text.size() - suffix.size()));
    if (count && *count * seconds <= kSecondsMax) return Seconds(*count * seconds);
  }
  return {};
}

std::string format_size(u64 bytes) {
  size_t power = 0;
  for (; bytes != 0 && bytes % 1024 == 0 && power < kPrefixes.size(); ++power) bytes /= 1024;
  return power == 0 ? std::to_string(bytes) : std::to_string(bytes) + kPrefixes[power - 1];
}

std::string counted(u64 count, std::string_view noun) {
  return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

std::string format_bytes(double bytes) {
  constexpr std::array<std::string_view, 7> kUnits{"B", "kB", "MB", "GB", "TB", "PB", "EB"};
  size_t unit = 0;
  for (; bytes >= 999.5 && unit + 1 < kUnits.size(); ++unit) bytes /= 1000;
  const int decimals = unit == 0 || bytes >= 99.95 ? 0 : bytes >= 9.995 ? 1 : 2;
  return fmt::format("{:.{}f} {}", bytes, decimals, kUnits[unit]);
}

std::string format_interval(Seconds time) {
  const double seconds = time.count();
  if (seconds >= 999.5) return fmt::format("{:.0f} s", seconds);
  if (seconds >= 0.9995) return fmt::format("{:.3g} s", seconds);
  return seconds >= 0.0009995 ? fmt::format("{:.3g} ms", seconds * 1e3)
                              : fmt::format("{:.3g} us", seconds * 1e6);
}

std::string format_duration(Seconds duration) {
  const i64 seconds = std::llround(duration.count());
  if (seconds < 3600) return fmt::format("{}:{:02}", seconds / 60, seconds % 60);
  return fmt::format("{}:{:02}:{:02}", seconds / 3600, seconds / 60 % 60, seconds % 60);
}

std::string date_of(i64 milliseconds) {
  return fmt::format("{:%FT%TZ}", fmt::gmtime(static_cast<std::time_t>(milliseconds / 1000)));
}

}  // namespace dragon
