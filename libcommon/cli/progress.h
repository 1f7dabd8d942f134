// The progress display: redrawn in place on a terminal, or logged periodically as plain lines. Used
// only by the thread that runs the job.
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
  // Without --progress, short runs show nothing and no final line is printed.
  bool was_requested = false;
};

struct ProgressOption {
  void declare(CommandLine& line);
  // `usual` is the view on a terminal when --progress is not given.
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
  // If `output` is a terminal, erases the display before each write to it.
  void clear_before_writing_to(Output& output);

  // `suffix` is appended to the progress line, such as the ratio so far.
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
  Lines device_lines_;
  std::deque<Bottleneck> bottleneck_samples_;
};

}  // namespace dragon
