// Turns the tasks of a queue into rounds: one buffer's worth of slices, from as many spans as it
// takes to fill the lanes. The CPU and the GPU differ only in how they hash a round.
//
//   fill -> cut -> (hash each batch) -> settle
//
// A round may be filled and cut while the one before is being hashed. Belongs to one thread.
#pragma once

#include <deque>
#include <functional>
#include <list>

#include "base/machine.h"
#include "engine/workers/segmenter.h"
#include "engine/workers/task_queue.h"
#include "io/storage.h"

namespace dragon {

// How a worker wants its rounds for one recipe.
struct BatchShape {
  // A round ends once it has this many bytes. It may have up to twice as many, if the buffer
  // allows.
  size_t bytes = 0;
  // How many spans advance together, and so how many files are open at once.
  size_t breadth = 1;
  // Whether carried bytes too must be in the buffer, and not hashed where they lie.
  bool copies_inline_data = false;
  // How much of each cached file may be mapped in at once. If it is not 0, each round must be
  // settled before the next is filled.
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

  // Takes what tasks it can use. False if it has nothing to read, which with `wait` means that the
  // queue is closed.
  bool admit(bool wait);
  const BatchShape& shape() const { return shape_; }

  void fill(ReadBatch& batch, std::span<u8> buffer);
  void cut(ReadBatch& batch, const HintsFor& hints_for = {});
  // Rounds are settled in the order in which they were filled.
  std::vector<TaskResult> finalize(ReadBatch& batch);
  // Once every round is destroyed: forgets the tasks that it has begun, and names them.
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
