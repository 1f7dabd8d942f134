// A tool's standard error: messages, and below them status lines that are redrawn in place. main()
// owns it, and any thread may use it.
#pragma once

#include <array>
#include <mutex>
#include <optional>
#include <string>
#include <string_view>

#include "base/status_area.h"

namespace dragon {

class Log {
 public:
  enum class Level { debug, info, warning, error };
  static constexpr std::array<std::string_view, 4> kLevelNames{"debug", "info", "warning", "error"};

  explicit Log(std::string tool);

  // `tool: subject: cause`, on one line whatever the text holds.
  void message(std::string_view subject, std::string_view cause, Level level = Level::warning);
  void message(std::string_view text, Level level = Level::warning);

  // For a daemon: drops messages below `least` and prefixes the others with their level, as a
  // syslog priority such as <4> if standard error is the systemd journal.
  void use_levels(Level least);

  // As StatusArea::show().
  void show_status(Lines lines);

 private:
  std::string tool_;
  std::mutex mutex_;
  StatusArea area_;
  std::optional<Level> least_;
  bool to_journal_ = false;
};

}  // namespace dragon
