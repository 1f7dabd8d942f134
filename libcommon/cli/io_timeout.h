// The --io-timeout option, which every tool that reads files has.
#pragma once

#include "base/io_watchdog.h"
#include "base/timeouts.h"
#include "cli/command_line.h"
#include "cli/config/values.h"

namespace dragon {

inline void declare_io_timeout(CommandLine& line, std::optional<std::string>& text) {
  line.option("--io-timeout", "DURATION", text,
              "give up on storage that hangs this long (default: never)");
}

// It applies to the whole process.
inline void apply_io_timeout(const Value& value) {
  if (value.duration() < kTick) value.refuse("must be at least 100ms");
  IoWatchdog::set_timeout(ticks(value.duration()));
}

}  // namespace dragon
