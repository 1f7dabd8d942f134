#include "model/timestamp.h"

#include <fmt/core.h>

#include <ctime>

namespace dragon {

std::optional<std::string> format_time(const Timestamp& time) {
  const std::time_t seconds = time.seconds;
  std::tm utc{};
  if (::gmtime_r(&seconds, &utc) == nullptr || utc.tm_year < -1900 || utc.tm_year > 9999 - 1900)
    return {};
  return fmt::format("{:04}-{:02}-{:02}T{:02}:{:02}:{:02}.{:09}Z", utc.tm_year + 1900,
                     utc.tm_mon + 1, utc.tm_mday, utc.tm_hour, utc.tm_min, utc.tm_sec,
                     time.nanoseconds);
}

}  // namespace dragon
