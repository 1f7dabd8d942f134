#include "cli/progress.h"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>

#include "base/machine.h"
#include "base/progress_signal.h"
#include "base/timeouts.h"
#include "cli/config/values.h"
#include "formats/device_view.h"
#include "formats/table.h"

namespace dragon {
namespace {

using namespace std::chrono_literals;
using View = ProgressStyle::View;

constexpr auto kQuietStart = 500ms;
constexpr size_t kBottleneckSamplesMax = 20;

WorkerRow row_for(const WorkerStats& worker) {
  using enum WorkerRow::State;
  const WorkerKind kind = worker.info.kind;
  return {.name = worker.info.name,
          .state = !worker.is_alive               ? lost
                   : worker.is_late               ? late
                   : worker.queued != 0           ? busy
                   : worker.role == Role::reserve ? reserve
                                                  : idle,
          .bytes_done = worker.bytes,
          .queued = worker.queued,
          .memory_bytes = kind == WorkerKind::cpu   ? resident_bytes()
                          : kind == WorkerKind::gpu ? worker.info.pinned_bytes
                                                    : worker.queued_bytes,
          .errors = worker.errors,
          .last_error = worker.last_error};
}

}  // namespace

void ProgressOption::declare(CommandLine& line) {
  line.flag_with_choices("--progress", "line|workers|off", view,
                         "show progress, in a log too; workers adds a row for each");
}

ProgressStyle ProgressOption::resolve(View usual) const {
  if (view.empty()) return {Screen::of(STDERR_FILENO).exists() ? usual : View::off, false};
  return {static_cast<View>(Value{"--progress", view}.choice({"line", "workers", "off"})), true};
}

std::string ProgressMeter::describe(const Progress& progress, Clock::time_point now) {
  const auto done = static_cast<double>(progress.bytes_done);
  const auto total = static_cast<double>(progress.bytes_total);
  const double rate = rate_.note(progress.bytes_done, now);

  std::string line = format_bytes(done);
  if (progress.total_is_final) {
    line += fmt::format(" of {} ({}%)", format_bytes(total),
                        total > 0 ? static_cast<int>(100 * done / total) : 100);
  } else if (total > done) {
    line += " of at least " + format_bytes(total);
  }
  line += fmt::format(", {}, {}/s", counted(progress.files_done, "file"), format_bytes(rate));
  if (rate > 0 && (progress.total_is_final || total > done)) {
    line += fmt::format(", ETA {}{}", progress.total_is_final ? "" : "over ",
                        format_duration(Seconds((total - done) / rate)));
  }
  return line;
}

ProgressDisplay::ProgressDisplay(Log& log, const ProgressStyle& style)
    : log_(log),
      style_(style),
      next_showing_(Clock::now() + (!Screen::of(STDERR_FILENO).exists() ? timeouts().progress_log
                                    : style.was_requested               ? 0ms
                                                                        : kQuietStart)),
      meter_(Clock::now()) {}

void ProgressDisplay::clear_before_writing_to(Output& output) {
  if (is_on() && output.is_terminal())
    output.before_writing([&log = log_] { log.show_status({}); });
}

void ProgressDisplay::update(const Progress& progress, const std::string& suffix) {
  const bool is_asked = take_progress_signal();
  if (!is_on() && !is_asked) return;
  const Clock::time_point now = Clock::now();
  line_ = meter_.describe(progress, now) + (suffix.empty() ? "" : ", " + suffix);
  if (is_asked) log_.message(line_);
  if (!is_on()) return;
  if (style_.view == View::workers) note_workers(progress, now);
  if (now < next_showing_) return;
  if (const Screen screen = Screen::of(STDERR_FILENO); screen.exists())
    return log_.show_status(draw(progress, screen));
  log_lines();
  next_showing_ = now + timeouts().progress_log;
}

void ProgressDisplay::finish() {
  if (!is_on()) return;
  log_.show_status({});
  if (style_.was_requested && !line_.empty()) log_lines();
  style_.view = View::off;
}

void ProgressDisplay::note_workers(const Progress& progress, Clock::time_point now) {
  std::vector<WorkerRow> rows(progress.pool.workers.size());
  std::ranges::transform(progress.pool.workers, rows.begin(), row_for);
  for (const auto& [name, cause] : progress.pool.absent)
    rows.push_back({.name = name, .state = WorkerRow::State::absent, .last_error = cause});
  workers_.update(std::move(rows), now);
  device_lines_.clear();
  for (const DeviceStats& device : progress.devices) {
    if (device.queue.bytes != 0) device_lines_.push_back("storage " + describe_device(device));
  }
  if (progress.bottleneck) bottleneck_samples_.push_front(*progress.bottleneck);
  if (bottleneck_samples_.size() > kBottleneckSamplesMax) bottleneck_samples_.pop_back();
}

std::string ProgressDisplay::bottleneck() const {
  const Bottleneck commonest = *std::ranges::max_element(
      bottleneck_samples_, {},
      [&](Bottleneck sample) { return std::ranges::count(bottleneck_samples_, sample); });
  return "bottleneck: " + std::string(kBottleneckNames.at(static_cast<size_t>(commonest)));
}

Lines ProgressDisplay::draw(const Progress& progress, const Screen& screen) const {
  Lines lines{line_};
  if (bottleneck_samples_.empty()) return lines;
  const size_t columns = std::min<size_t>(screen.columns / 3, 30);
  const double share = static_cast<double>(progress.bytes_done) /
                       static_cast<double>(std::max<u64>(progress.bytes_total, 1));
  lines.push_back(fmt::format("[{:{}}] {}", text_bar(progress.total_is_final ? share : 0, columns),
                              std::max<size_t>(columns, 1), bottleneck()));
  // A few rows are left for warnings.
  const size_t rows = screen.rows - std::min(screen.rows, lines.size() + screen.rows / 4);
  for (std::string& line : workers_.table(rows, screen.has_colour))
    lines.push_back(std::move(line));
  for (const std::string& line : device_lines_) {
    if (lines.size() + screen.rows / 4 < screen.rows) lines.push_back(line);
  }
  return lines;
}

void ProgressDisplay::log_lines() {
  for (const std::string& line : device_lines_) log_.message(line);
  log_.message(line_ + (bottleneck_samples_.empty() ? "" : ", " + bottleneck()));
  for (const std::string& sentence : workers_.log_lines()) log_.message(sentence);
}

}  // namespace dragon
