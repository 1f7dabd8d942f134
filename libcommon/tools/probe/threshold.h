// A threshold for a time, in the range syntax of the Monitoring Plugins Development Guidelines.
#pragma once

#include "base/units.h"

namespace dragon::probe {

struct Threshold {
  // `END`, `START:`, `~:END` or `START:END`, perhaps after `@`. Each bound is a duration, and may
  // be negative. Nullopt if the text is none of these, or START is greater than END.
  static std::optional<Threshold> parse(std::string_view text);

  // Whether `time` is outside the range, or with `@` inside it. The range includes its bounds.
  bool alerts_at(Seconds time) const;
  // For performance data, in seconds.
  std::string text() const;

  std::optional<Seconds> start = Seconds(0);  // Nullopt for no bound.
  std::optional<Seconds> end{};
  bool alerts_inside = false;
};

}  // namespace dragon::probe
