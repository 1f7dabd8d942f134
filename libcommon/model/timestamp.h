// A time as a file system records it.
#pragma once

#include <algorithm>
#include <chrono>

#include "base/units.h"

namespace dragon {

struct Timestamp {
  static Timestamp of(std::chrono::system_clock::time_point time) {
    const auto whole = std::chrono::floor<std::chrono::seconds>(time);
    return {whole.time_since_epoch().count(),
            static_cast<u32>(std::chrono::nanoseconds(time - whole).count())};
  }

  bool operator==(const Timestamp&) const = default;
  bool operator<(const Timestamp& other) const {
    return seconds != other.seconds ? seconds < other.seconds : nanoseconds < other.nanoseconds;
  }

  // The coarsest unit that the time may have been rounded to: 2 s on FAT, 1 s on many file servers
  // and in tar, 10 ms on exFAT, 100 ns on NTFS and SMB, and 1 ms or 1 us in some copying programs.
  std::chrono::nanoseconds granularity() const {
    if (nanoseconds == 0) return std::chrono::seconds(seconds % 2 == 0 ? 2 : 1);
    for (const u32 unit : {10'000'000, 1'000'000, 1'000, 100}) {
      if (nanoseconds % unit == 0) return std::chrono::nanoseconds(unit);
    }
    return std::chrono::nanoseconds(1);
  }

  i64 seconds = 0;
  u32 nanoseconds = 0;
};

// File times are arbitrary, so the difference is clamped to 100 years to avoid overflow.
inline std::chrono::nanoseconds operator-(const Timestamp& later, const Timestamp& earlier) {
  const Seconds whole(static_cast<double>(later.seconds) - static_cast<double>(earlier.seconds));
  constexpr Seconds kCentury = std::chrono::years(100);
  return std::chrono::duration_cast<std::chrono::seconds>(std::clamp(whole, -kCentury, kCentury)) +
         std::chrono::nanoseconds(i64{later.nanoseconds} - i64{earlier.nanoseconds});
}

// RFC 3339 in UTC, with nanoseconds. Nullopt if the year has more than four digits.
std::optional<std::string> format_time(const Timestamp& time);

}  // namespace dragon
