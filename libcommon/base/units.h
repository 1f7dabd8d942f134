// Sizes, counts, rates and times as people type and read them.
#pragma once

#include <chrono>
#include <optional>
#include <string>
#include <string_view>

#include "kernels/word.h"

namespace dragon {

using Clock = std::chrono::steady_clock;
using Seconds = std::chrono::duration<double>;

// The time of day, in milliseconds since 1970.
inline i64 milliseconds_now() {
  return std::chrono::duration_cast<std::chrono::milliseconds>(
             std::chrono::system_clock::now().time_since_epoch())
      .count();
}

inline double in_seconds(i64 milliseconds) { return static_cast<double>(milliseconds) / 1000; }

// `4096`, `4K`, `16m`, `1.5GiB`: powers of 1024. Nothing if it is not a whole number of bytes.
std::optional<u64> parse_size(std::string_view text);

// Decimal digits and nothing else.
std::optional<u64> parse_count(std::string_view text);

// Digits, perhaps with a fraction: `2`, `0.5`.
std::optional<double> parse_decimal(std::string_view text);

// `500ms`, `30s`, `1.5m`, `6h`, `30d`. A number without a unit is in seconds.
std::optional<Seconds> parse_duration(std::string_view text);

// Capped at 100 years, so that adding it to a time point cannot overflow.
inline Clock::duration ticks(Seconds duration) {
  constexpr Seconds kLongest = std::chrono::years(100);
  return std::chrono::duration_cast<Clock::duration>(duration < kLongest ? duration : kLongest);
}

// The shortest exact form that parse_size() reads back: `16K`, `1000`.
std::string format_size(u64 bytes);

// `1 file`, `2 files`.
std::string counted(u64 count, std::string_view noun);

// Three digits and a decimal unit: `1.25 GB`.
std::string format_bytes(double bytes);

// Three digits: `85 us`, `1.25 ms`, `2 s`.
std::string format_interval(Seconds time);

// `0:07`, `12:34`, `5:00:00`.
std::string format_duration(Seconds duration);

// A time from milliseconds_now(), in UTC and to the second: `2026-01-31T12:00:00Z`.
std::string date_of(i64 milliseconds);

}  // namespace dragon
