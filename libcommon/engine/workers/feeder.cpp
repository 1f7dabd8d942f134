#include "engine/workers/feeder.h"

#include <algorithm>

#include "base/limits.h"

namespace dragon {
namespace {

constexpr size_t kCacheLineBytes = 64;

// Small files are cheap in bytes but not in time, and their results should not wait for long.
constexpr size_t kRoundSlicesMax = 4096;

}  // namespace

struct Feeder::OpenTask {
  TaskPtr task;
  TaskResult result;
  size_t spans_unread;
  size_t spans_unsettled;
};

struct Feeder::Cursor {
  u64 bytes_left() const { return span.readable_end() - position; }

  std::list<OpenTask>::iterator task;
  const Span& span;
  SpanResult& result;
  u64 position;
  bool reading = true;
  std::optional<OpenFile> file{};
  size_t carried_index = 0;
  size_t carried_used = 0;
  std::vector<Cutter> cutters{};
};

Feeder::Round::Round() = default;
Feeder::Round::~Round() = default;

Feeder::Feeder(TaskQueue& queue, Storage& storage, ShapeFor shape_for)
    : queue_(queue), reader_(storage), shape_for_(std::move(shape_for)) {}

Feeder::~Feeder() = default;

bool Feeder::admit(bool wait) {
  if (queue_.closed()) return false;
  if (cursors_.empty()) {
    if (wait) reader_.rest();
    const TaskPtr task = wait ? queue_.take() : queue_.take_another(recipe_, 0);
    if (!task) return false;
    add(task);
  }
  // On a disk that is read in turns, reading in order beats filling lanes.
  while (!reader_.has_turn() &&
         (cursors_.size() < shape_.breadth || bytes_unread_ < shape_.bytes) &&
         cursors_.size() < kRoundSlicesMax) {
    const TaskPtr task = queue_.take_another(recipe_, tasks_unread_);
    if (!task) break;
    add(task);
  }
  return true;
}

void Feeder::add(const TaskPtr& task) {
  recipe_ = task->recipe;
  shape_ = shape_for_(*task);
  const size_t count = task->spans.size();
  const auto open =
      tasks_.insert(tasks_.end(), {task, {task->id, std::vector<SpanResult>(count)}, count, count});
  ++tasks_unread_;
  for (size_t i = 0; i < count; ++i) {
    const Span& span = task->spans[i];
    cursors_.push_back(
        std::make_unique<Cursor>(Cursor{open, span, open->result.spans[i], span.offset}));
    bytes_unread_ += cursors_.back()->bytes_left();
  }
}

void Feeder::fill(Round& round, std::span<u8> buffer) {
  round.recipe_ = recipe_;
  round.buffer_bytes_used_ = 0;
  round.slices_.clear();
  const size_t lanes = reader_.has_turn() ? 1 : std::min(shape_.breadth, cursors_.size());
  const size_t slice_bytes_max = shape_.bytes / lanes / kCacheLineBytes * kCacheLineBytes;

  size_t bytes = 0;
  size_t unfinished = 0;
  for (const std::unique_ptr<Cursor>& cursor : cursors_) {
    const bool had_turn = reader_.has_turn();
    const size_t room = buffer.size() - std::min(round.buffer_bytes_used_, buffer.size());
    if (bytes >= shape_.bytes || room == 0 || round.slices_.size() == kRoundSlicesMax) break;
    // A span that the next round can hold whole is not begun in this one.
    if (cursor->bytes_left() > room && cursor->bytes_left() <= slice_bytes_max && bytes != 0) break;
    read_slice(*cursor, std::min(slice_bytes_max, room), buffer, round);
    bytes += round.slices_.back().bytes.size();
    if (cursor->reading && (++unfinished >= lanes || reader_.has_turn())) break;
    // What has been read should not wait while this thread stands in line for the next turn.
    if (had_turn && !reader_.has_turn()) break;
  }
}

void Feeder::read_slice(Cursor& cursor, size_t bytes_max, std::span<u8> buffer, Round& round) {
  const Span& span = cursor.span;
  std::span<u8> room =
      buffer.subspan(round.buffer_bytes_used_, std::min<u64>(bytes_max, cursor.bytes_left()));
  std::span<const u8> bytes = room;
  const auto next_carried = [&](size_t count_max) {
    const std::span<const u8> piece =
        span.carried->at(cursor.carried_index).bytes.subspan(cursor.carried_used);
    const std::span<const u8> taken = piece.first(std::min(count_max, piece.size()));
    cursor.carried_used = taken.size() == piece.size() ? 0 : cursor.carried_used + taken.size();
    cursor.carried_index += taken.size() == piece.size() ? 1 : 0;
    return taken;
  };

  if (!span.carried) {
    try {
      if (!cursor.file) {
        reader_.look_ahead(*cursor.task->task, span);
        cursor.file = reader_.open(*span.file, cursor.task->task->id, span.readable_end());
        if (shape_.mapped_bytes != 0 && span.length >= limits::kMappedSpanBytesMin)
          reader_.try_mapping(*cursor.file, span.offset, span.readable_end());
      }
      if (Mapping* const mapping = cursor.file->mapping()) {
        bytes = mapping->view(cursor.position, std::exchange(room, {}).size(), shape_.mapped_bytes);
      } else {
        reader_.read(*cursor.file, cursor.position, room);
      }
    } catch (Fault& fault) {
      cursor.result.fault = std::move(fault);
      cursor.file.reset();
      bytes = room = {};
    }
  } else if (shape_.copies_carried) {
    for (auto to = room.begin(); to != room.end();) {
      const std::span<const u8> piece = next_carried(static_cast<size_t>(room.end() - to));
      to = std::copy(piece.begin(), piece.end(), to);
    }
  } else if (!room.empty()) {
    bytes = next_carried(std::exchange(room, {}).size());
  }

  round.slices_.push_back({&cursor, bytes});
  // The gap keeps lanes of equal length out of one another's cache sets.
  if (!room.empty())
    round.buffer_bytes_used_ += (room.size() / kCacheLineBytes + 1) * kCacheLineBytes;
  round.buffer_bytes_used_ = std::min(round.buffer_bytes_used_, buffer.size());
  cursor.position += bytes.size();
  bytes_unread_ -= bytes.size();
  if (cursor.result.fault || cursor.bytes_left() == 0) stop_reading(cursor);
}

void Feeder::stop_reading(Cursor& cursor) {
  cursor.reading = false;
  bytes_unread_ -= cursor.bytes_left();
  if (cursor.file && cursor.file->mapping() == nullptr) close_file(cursor);
  if (--cursor.task->spans_unread != 0) return;
  --tasks_unread_;
  queue_.note_read();
  reader_.end_turn();
}

void Feeder::close_file(Cursor& cursor) {
  try {
    Reader::close(*std::exchange(cursor.file, {}));
  } catch (Fault& fault) {
    cursor.result.fault = std::move(fault);
  }
}

void Feeder::cut(Round& round, const HintsFor& hints_for) {
  const std::vector<Measure>& measures = round.recipe_->measures;
  for (const Round::Slice& slice : round.slices_) {
    Cursor& cursor = *slice.cursor;
    if (!cursor.cutters.empty() || cursor.result.fault) continue;
    cursor.result.measures.resize(measures.size());
    cursor.cutters.reserve(measures.size());
    for (size_t i = 0; i < measures.size(); ++i) {
      cursor.cutters.emplace_back(cursor.span, measures[i], i, cursor.result.measures[i]);
    }
  }

  round.batches_.resize(measures.size());
  for (size_t i = 0; i < measures.size(); ++i) {
    const bool has_hints = hints_for && measures[i].is_content_defined();
    const kernels::fastcdc::Hints hints =
        has_hints ? hints_for(measures[i]) : kernels::fastcdc::Hints{};
    round.batches_[i].reset(measures[i]);
    for (const auto& [cursor, bytes] : round.slices_) {
      if (!cursor->result.fault) cursor->cutters[i].cut(bytes, hints, round.batches_[i]);
    }
    round.batches_[i].seal();
  }

  // The slices came from the first cursors, one each.
  const auto sliced = cursors_.begin() + static_cast<std::ptrdiff_t>(round.slices_.size());
  for (auto cursor = cursors_.begin(); cursor != sliced; ++cursor) {
    const std::vector<Cutter>& cutters = (*cursor)->cutters;
    // A content-defined scan seldom needs all that it may read.
    if ((*cursor)->reading && !cutters.empty() &&
        std::all_of(cutters.begin(), cutters.end(), std::mem_fn(&Cutter::done))) {
      stop_reading(**cursor);
    }
    if (!(*cursor)->reading) round.finished_.push_back(std::move(*cursor));
  }
  cursors_.erase(std::remove(cursors_.begin(), sliced, nullptr), sliced);
}

std::vector<TaskId> Feeder::abandon() {
  std::vector<TaskId> ids;
  for (const OpenTask& open : tasks_) ids.push_back(open.task->id);
  for (; tasks_unread_ != 0; --tasks_unread_) queue_.note_read();
  cursors_.clear();
  tasks_.clear();
  bytes_unread_ = 0;
  reader_.end_turn();
  return ids;
}

std::vector<TaskResult> Feeder::settle(Round& round) {
  for (SegmentBatch& batch : round.batches_) batch.settle();
  std::vector<TaskResult> results;
  for (const std::unique_ptr<Cursor>& cursor : round.finished_) {
    if (cursor->file) close_file(*cursor);
    for (Cutter& cutter : cursor->cutters) cutter.finish();
    if (--cursor->task->spans_unsettled != 0) continue;
    results.push_back(std::move(cursor->task->result));
    results.back().processor_time = processor_.lap();
    tasks_.erase(cursor->task);
  }
  round.finished_.clear();
  return results;
}

}  // namespace dragon
