// Reads the tasks of a queue into batches: one buffer's worth of slices, from as many spans as it
// takes to fill the SIMD lanes. The CPU and the GPU differ only in how they hash a batch.
//
//   fill -> cut -> (hash each spec's segments) -> finalize
//
// A batch may be filled and cut while the one before is being hashed. Belongs to one thread.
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
  // Whether inline data must be copied into the buffer, rather than hashed in place.
  bool copies_inline_data = false;
  // How much of each cached file may be mapped at once. If it is not 0, each batch must be
  // finalized before the next is filled.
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
    size_t buffer_bytes_used() const { return buffer_bytes_used_; }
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
  using HintsFor = std::function<kernels::fastcdc::Hints(const DigestSpec&)>;

  BatchBuilder(TaskQueue& queue, Storage& storage, ShapeFor shape_for);
  ~BatchBuilder();

  // Takes from the queue as many tasks as it can use. Returns false if it has nothing to read,
  // which with `wait` means that the queue is closed.
  bool admit(bool wait);
  const BatchShape& shape() const { return shape_; }

  void fill(ReadBatch& batch, std::span<u8> buffer);
  void cut(ReadBatch& batch, const HintsFor& hints_for = {});
  // Batches must be finalized in the order in which they were filled.
  std::vector<TaskResult> finalize(ReadBatch& batch);
  // Drops all unfinished tasks and returns their ids. Destroy every ReadBatch first.
  std::vector<TaskId> abandon();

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
