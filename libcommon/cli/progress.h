// How a run is going: redrawn in place on a terminal, and plain lines now and then in a log.
// Belongs to the pipeline's thread.
#pragma once

#include <deque>

#include "base/log.h"
#include "cli/command_line.h"
#include "engine/run.h"
#include "formats/worker_view.h"
#include "io/output.h"

namespace dragon {

struct ProgressStyle {
  enum class View { line, workers, off };

  View view = View::off;
  // If not, it stays away from short runs and leaves nothing behind.
  bool was_requested = false;
};

struct ProgressOption {
  void declare(CommandLine& line);
  // `usual` is for a terminal, when nothing was asked for.
  ProgressStyle resolve(ProgressStyle::View usual = ProgressStyle::View::line) const;

  std::string view;
};

// Done, total, rate and time left, in words.
class ProgressMeter {
 public:
  explicit ProgressMeter(Clock::time_point start) { rate_.note(0, start); }

  std::string describe(const Progress& progress, Clock::time_point now);

 private:
  RecentRate rate_{std::chrono::seconds(20)};
};

class ProgressDisplay {
 public:
  ProgressDisplay(Log& log, const ProgressStyle& style);
  ProgressDisplay(const ProgressDisplay&) = delete;
  ProgressDisplay& operator=(const ProgressDisplay&) = delete;
  ~ProgressDisplay() { finish(); }

  bool is_on() const { return style_.view != ProgressStyle::View::off; }
  // For an output that may be the same terminal.
  void clear_before_writing_to(Output& output);

  // `remark` is whatever the tool has found so far.
  void update(const Progress& progress, const std::string& suffix = "");
  void finish();

 private:
  void note_workers(const Progress& progress, Clock::time_point now);
  std::string bottleneck() const;
  Lines draw(const Progress& progress, const Screen& screen) const;
  void log_lines();

  Log& log_;
  ProgressStyle style_;
  Clock::time_point next_showing_;
  ProgressMeter meter_;
  std::string line_;
  WorkerView workers_;
  std::deque<Bottleneck> bottleneck_samples_;
};

}  // namespace dragon
