#include "formats/worker_view.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "formats/table.h"

namespace dragon {
namespace {

struct StateStyle {
  const char* label;
  const char* colour;
};

StateStyle style_of(WorkerRow::State state) {
  constexpr std::array<StateStyle, 6> kStateStyles{{{"reserve", "2"},
                                                    {"idle", "0"},
                                                    {"busy", "32"},
                                                    {"late", "33"},
                                                    {"absent", "31"},
                                                    {"lost", "31"}}};
  return kStateStyles.at(static_cast<size_t>(state));
}

}  // namespace

double RecentRate::note(u64 bytes, Clock::time_point now) {
  // The counter was reset, as by a server's restart.
  if (!samples_.empty() && bytes < samples_.back().bytes) samples_.clear();
  while (samples_.size() > 1 && now - samples_[1].time >= window_) samples_.pop_front();
  samples_.push_back({now, bytes});
  const double seconds = Seconds(now - samples_.front().time).count();
  return seconds > 0 ? static_cast<double>(bytes - samples_.front().bytes) / seconds : 0;
}

void WorkerView::update(std::vector<WorkerRow> rows, Clock::time_point now) {
  constexpr std::chrono::seconds kWindow{2};
  rows_.clear();
  for (WorkerRow& row : rows) {
    const double rate =
        rates_.try_emplace(row.name, kWindow).first->second.note(row.bytes_done, now);
    // A worker with recent progress is busy, even if its queue is empty at this instant.
    if (row.state == WorkerRow::State::idle && rate > 0) row.state = WorkerRow::State::busy;
    const bool is_gone = row.state >= WorkerRow::State::absent;
    rows_.push_back({std::move(row), is_gone ? 0 : rate});
  }
}

Lines WorkerView::table(size_t lines_max, bool has_colour) const {
  constexpr size_t kNameColumnsMax = 32;
  if (lines_max < 2 || rows_.empty()) return {};
  std::vector<Shown> shown = rows_;
  if (shown.size() >= lines_max) {
    std::ranges::stable_sort(shown, std::greater(), [](const Shown& one) { return one.row.state; });
    shown.resize(lines_max - 2);
  }
  Table table({"WORKER", "STATE", "RATE", "QUEUE", "MEMORY", "ERRORS", ""}, "llrrrrl");
  table.widen_to({0, 7, 9, 0, 7});
  for (const auto& [row, rate] : shown) {
    table.add({shorten(row.name, kNameColumnsMax), style_of(row.state).label,
               format_bytes(rate) + "/s", std::to_string(row.queued),
               format_bytes(static_cast<double>(row.memory_bytes)), std::to_string(row.errors),
               row.last_error});
  }
  Lines lines = table.lines();
  for (size_t i = 0; has_colour && i < lines.size(); ++i) {
    lines[i] = fmt::format("\x1b[{}m{}\x1b[0m",
                           i == 0 ? "1" : style_of(shown[i - 1].row.state).colour, lines[i]);
  }
  if (shown.size() != rows_.size())
    lines.push_back(fmt::format("and {} more", rows_.size() - shown.size()));
  return lines;
}

Lines WorkerView::log_lines() const {
  Lines lines;
  for (const auto& [row, rate] : rows_) {
    lines.push_back(fmt::format("{}: {}, {}/s, {} queued, {} of memory, {}", row.name,
                                style_of(row.state).label, format_bytes(rate), row.queued,
                                format_bytes(static_cast<double>(row.memory_bytes)),
                                counted(row.errors, "error")));
  }
  return lines;
}

}  // namespace dragon
