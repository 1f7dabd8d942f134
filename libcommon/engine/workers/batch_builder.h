// Reads the tasks of a queue into batches: one buffer's worth of slices, from as many spans as it
// takes to fill the SIMD lanes.
//
//   fill -> cut -> (hash each spec's segments) -> finalize
//
// Belongs to one thread.
#pragma once

#include <deque>
#include <functional>
#include <list>

#include "base/machine.h"
#include "engine/workers/segmenter.h"
#include "engine/workers/task_queue.h"
#include "io/reader.h"

namespace dragon {

// How a worker wants its batches for one recipe.
struct BatchShape {
  // A batch ends once it has this many bytes. It may reach twice that, if the buffer allows.
  size_t bytes = 0;
  // How many spans advance together, and so how many files are open at once.
  size_t breadth = 1;
  // How much of each cached file may be mapped at once.
  size_t mapped_bytes = 0;
};

class BatchBuilder {
  struct OpenTask;
  struct Cursor;

 public:
  class ReadBatch {
   public:
    ReadBatch();
    ~ReadBatch();

    const Recipe& recipe() const { return *recipe_; }
    std::span<const kernels::Segment> segments(size_t spec) const {
      return segment_lists_[spec].segments();
    }

   private:
    friend class BatchBuilder;

    struct Slice {
      Cursor* cursor;
      std::span<const u8> bytes;
    };

    RecipePtr recipe_;
    size_t buffer_bytes_used_ = 0;
    std::vector<Slice> slices_;
    std::vector<SegmentList> segment_lists_;
    std::vector<std::unique_ptr<Cursor>> finished_;
  };

  using ShapeFor = std::function<BatchShape(const Task&)>;

  BatchBuilder(TaskQueue& queue, Storage& storage, ShapeFor shape_for);
  ~BatchBuilder();

  // Takes from the queue as many tasks as it can use, and waits if it has none. Returns false once
  // the queue is closed.
  bool admit();
  const BatchShape& shape() const { return shape_; }

  void fill(ReadBatch& batch, std::span<u8> buffer);
  void cut(ReadBatch& batch);
  std::vector<TaskResult> finalize(ReadBatch& batch);

 private:
  void add(const TaskPtr& task);
  void read_slice(Cursor& cursor, size_t bytes_max, std::span<u8> buffer, ReadBatch& batch);
  void stop_reading(Cursor& cursor);
  static void close_file(Cursor& cursor);

  TaskQueue& queue_;
  Reader reader_;
  ProcessorClock processor_;
  ShapeFor shape_for_;
  RecipePtr recipe_;
  BatchShape shape_;
  std::list<OpenTask> tasks_;
  size_t tasks_unread_ = 0;
  u64 bytes_unread_ = 0;
  std::deque<std::unique_ptr<Cursor>> cursors_;  // The spans with bytes left, oldest first.
};

}  // namespace dragon
