#include "engine/workers/batch_builder.h"

#include <algorithm>

#include "base/limits.h"

namespace dragon {
namespace {

// Shorter spans are read into a buffer rather than mapped with mmap(), even if they are cached.
constexpr u64 kMappedSpanBytesMin = 1 * kMiB;

constexpr size_t kCacheLineBytes = 64;

// Limits a batch of tiny files, each of which takes time to open, so that results come promptly.
constexpr size_t kBatchSlicesMax = 4096;

}  // namespace

struct BatchBuilder::OpenTask {
  TaskPtr task;
  TaskResult result;
  size_t spans_unread;
  size_t spans_unfinalized;
};

struct BatchBuilder::Cursor {
  u64 bytes_left() const { return span.readable_end() - position; }

  std::list<OpenTask>::iterator task;
  const Span& span;
  SpanResult& result;
  u64 position;
  bool reading = true;
  std::optional<Reader::Handle> file{};
  size_t inline_index = 0;
  size_t inline_used = 0;
  std::vector<Segmenter> segmenters{};
};

BatchBuilder::ReadBatch::ReadBatch() = default;
BatchBuilder::ReadBatch::~ReadBatch() = default;

BatchBuilder::BatchBuilder(TaskQueue& queue, Storage& storage, ShapeFor shape_for)
    : queue_(queue), reader_(storage), shape_for_(std::move(shape_for)) {}

BatchBuilder::~BatchBuilder() = default;

bool BatchBuilder::admit() {
  if (queue_.closed()) return false;
  if (cursors_.empty()) {
    reader_.rest();
    const TaskPtr task = queue_.take();
    if (!task) return false;
    add(task);
  }
  while ((cursors_.size() < shape_.breadth || bytes_unread_ < shape_.bytes) &&
         cursors_.size() < kBatchSlicesMax) {
    const TaskPtr task = queue_.take_another(recipe_, tasks_unread_);
    if (!task) break;
    add(task);
  }
  return true;
}

void BatchBuilder::add(const TaskPtr& task) {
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

void BatchBuilder::fill(ReadBatch& batch, std::span<u8> buffer) {
  batch.recipe_ = recipe_;
  batch.buffer_bytes_used_ = 0;
  batch.slices_.clear();
  const size_t lanes = std::min(shape_.breadth, cursors_.size());
  const size_t slice_bytes_max = shape_.bytes / lanes / kCacheLineBytes * kCacheLineBytes;

  size_t bytes = 0;
  size_t unfinished = 0;
  for (const std::unique_ptr<Cursor>& cursor : cursors_) {
    const size_t room = buffer.size() - std::min(batch.buffer_bytes_used_, buffer.size());
    if (bytes >= shape_.bytes || room == 0 || batch.slices_.size() == kBatchSlicesMax) break;
    // A span that would fit whole in the next batch is not split across this one.
    if (cursor->bytes_left() > room && cursor->bytes_left() <= slice_bytes_max && bytes != 0) break;
    read_slice(*cursor, std::min(slice_bytes_max, room), buffer, batch);
    bytes += batch.slices_.back().bytes.size();
    if (cursor->reading && ++unfinished >= lanes) break;
  }
}

void BatchBuilder::read_slice(Cursor& cursor, size_t bytes_max, std::span<u8> buffer,
                              ReadBatch& batch) {
  const Span& span = cursor.span;
  std::span<u8> room =
      buffer.subspan(batch.buffer_bytes_used_, std::min<u64>(bytes_max, cursor.bytes_left()));
  std::span<const u8> bytes = room;
  const auto next_inline = [&](size_t count_max) {
    const std::span<const u8> piece =
        span.inline_data->at(cursor.inline_index).bytes.subspan(cursor.inline_used);
    const std::span<const u8> taken = piece.first(std::min(count_max, piece.size()));
    cursor.inline_used = taken.size() == piece.size() ? 0 : cursor.inline_used + taken.size();
    cursor.inline_index += taken.size() == piece.size() ? 1 : 0;
    return taken;
  };

  if (!span.inline_data) {
    try {
      if (!cursor.file) {
        cursor.file = reader_.open(*span.file, span.mode, cursor.task->task->is_recheck);
        if (shape_.mapped_bytes != 0 && span.length >= kMappedSpanBytesMin)
          reader_.try_mapping(*cursor.file, span.offset, span.readable_end());
      }
      if (Mapping* const mapping = cursor.file->mapping()) {
        bytes = mapping->view(cursor.position, std::exchange(room, {}).size(), shape_.mapped_bytes);
      } else {
        reader_.read(*cursor.file, cursor.position, room);
      }
    } catch (InputError& error) {
      cursor.result.input_error = std::move(error);
      cursor.file.reset();
      bytes = room = {};
    }
  } else if (!room.empty()) {
    bytes = next_inline(std::exchange(room, {}).size());
  }

  batch.slices_.push_back({&cursor, bytes});
  // The gap keeps lanes of equal length out of one another's cache sets.
  if (!room.empty())
    batch.buffer_bytes_used_ += (room.size() / kCacheLineBytes + 1) * kCacheLineBytes;
  batch.buffer_bytes_used_ = std::min(batch.buffer_bytes_used_, buffer.size());
  cursor.position += bytes.size();
  bytes_unread_ -= bytes.size();
  if (cursor.result.input_error || cursor.bytes_left() == 0) stop_reading(cursor);
}

void BatchBuilder::stop_reading(Cursor& cursor) {
  cursor.reading = false;
  bytes_unread_ -= cursor.bytes_left();
  if (cursor.file && cursor.file->mapping() == nullptr) close_file(cursor);
  if (--cursor.task->spans_unread != 0) return;
  --tasks_unread_;
  queue_.note_read();
}

void BatchBuilder::close_file(Cursor& cursor) {
  try {
    Reader::close(*std::exchange(cursor.file, {}));
  } catch (InputError& error) {
    cursor.result.input_error = std::move(error);
  }
}

void BatchBuilder::cut(ReadBatch& batch) {
  const std::vector<DigestSpec>& specs = batch.recipe_->specs;
  for (const ReadBatch::Slice& slice : batch.slices_) {
    Cursor& cursor = *slice.cursor;
    if (!cursor.segmenters.empty() || cursor.result.input_error) continue;
    cursor.result.by_spec.resize(specs.size());
    cursor.segmenters.reserve(specs.size());
    for (size_t i = 0; i < specs.size(); ++i) {
      cursor.segmenters.emplace_back(cursor.span, specs[i], i, cursor.result.by_spec[i]);
    }
  }

  batch.segment_lists_.resize(specs.size());
  for (size_t i = 0; i < specs.size(); ++i) {
    batch.segment_lists_[i].reset(specs[i].algorithm);
    for (const auto& [cursor, bytes] : batch.slices_) {
      if (!cursor->result.input_error) cursor->segmenters[i].cut(bytes, batch.segment_lists_[i]);
    }
    batch.segment_lists_[i].seal();
  }

  // The slices came from the first cursors, one each.
  const auto sliced = cursors_.begin() + static_cast<std::ptrdiff_t>(batch.slices_.size());
  for (auto cursor = cursors_.begin(); cursor != sliced; ++cursor) {
    const std::vector<Segmenter>& segmenters = (*cursor)->segmenters;
    // A content-defined scan seldom needs all that it may read.
    if ((*cursor)->reading && !segmenters.empty() &&
        std::all_of(segmenters.begin(), segmenters.end(), std::mem_fn(&Segmenter::done))) {
      stop_reading(**cursor);
    }
    if (!(*cursor)->reading) batch.finished_.push_back(std::move(*cursor));
  }
  cursors_.erase(std::remove(cursors_.begin(), sliced, nullptr), sliced);
}

std::vector<TaskResult> BatchBuilder::finalize(ReadBatch& batch) {
  for (SegmentList& list : batch.segment_lists_) list.finalize();
  std::vector<TaskResult> results;
  for (const std::unique_ptr<Cursor>& cursor : batch.finished_) {
    if (cursor->file) close_file(*cursor);
    for (Segmenter& segmenter : cursor->segmenters) segmenter.finish();
    if (--cursor->task->spans_unfinalized != 0) continue;
    results.push_back(std::move(cursor->task->result));
    results.back().processor_time = processor_.lap();
    tasks_.erase(cursor->task);
  }
  batch.finished_.clear();
  return results;
}

}  // namespace dragon
