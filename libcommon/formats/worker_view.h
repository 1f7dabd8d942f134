// A row for each worker, as the progress display and dragon-probe --watch show them.
#pragma once

#include <deque>
#include <map>
#include <optional>

#include "base/status_area.h"
#include "base/units.h"

namespace dragon {

struct WorkerRow {
  // In order of increasing severity.
  enum class State { reserve, idle, busy, late, absent, lost };

  std::string name;
  State state;
  u64 bytes_done = 0;
  u64 queued = 0;
  u64 memory_bytes = 0;
  u64 errors = 0;
  std::string last_error{};
};

// The rate of a growing count, over the last `window`.
class RecentRate {
 public:
  explicit RecentRate(Clock::duration window) : window_(window) {}

  // Returns bytes a second.
  double note(u64 bytes, Clock::time_point now);
  void forget() { samples_.clear(); }

 private:
  struct Sample {
    Clock::time_point time;
    u64 bytes;
  };

  Clock::duration window_;
  std::deque<Sample> samples_;
};

class WorkerView {
 public:
  void update(std::vector<WorkerRow> rows, Clock::time_point now);

  // A table of at most `lines_max` lines. If rows must be dropped, the most severe states stay.
  Lines table(size_t lines_max, bool has_colour) const;
  // For a log: a line for each worker, which needs no heading.
  Lines log_lines() const;

 private:
  struct Shown {
    WorkerRow row;
    double rate;
  };

  std::vector<Shown> rows_;
  std::map<std::string, RecentRate> rates_;
};

}  // namespace dragon
