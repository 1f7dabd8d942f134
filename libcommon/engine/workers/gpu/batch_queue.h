// Gathers a GPU's tasks into batches, and hands work to the threads that read them and to those
// that hash them. Batches and uploaders are known here only by number. Any thread may use it.
//
// A batch is free, then open for more tasks, then sealed. It is hashed once it is sealed and all
// its tasks have been read. If that takes long, those that have been read are hashed first.
#pragma once

#include <condition_variable>
#include <map>
#include <mutex>

#include "engine/workers/gpu/reader_policy.h"
#include "engine/workers/gpu/uploader.h"

namespace dragon::gpu {

class BatchQueue {
 public:
  struct Read {
    std::list<PlacedTask>::iterator placed;
    size_t batch;
    size_t uploader;  // No other thread uses it until finish_read().
  };

  explicit BatchQueue(const BufferPlan& plan);

  void push(TaskPtr task);

  // Waits for a task that has room in a batch. Nullopt once the queue is closed.
  std::optional<Read> take_read();
  void finish_read(const Read& read, const Uploader::Times& times);

  // Waits for tasks of this batch that are to be hashed. Empty once the queue is closed.
  std::list<PlacedTask> take_batch(size_t batch);
  // Call when those have been hashed.
  void finish_batch(size_t batch, const GpuTimes& times);

  void close();
  GpuStats stats() const;

 private:
  struct Batch {
    bool is_ready() const { return is_sealed && being_read.empty(); }

    std::list<PlacedTask> being_read;
    std::list<PlacedTask> read;
    size_t bytes = 0;
    bool is_sealed = false;
    std::condition_variable changed;
  };

  void advance();
  void seal();
  bool has_placeable_task() const { return open_ && !waiting_.empty(); }
  bool has_free_reader() const { return stats_.tuning.readers > reading_; }

  mutable std::mutex mutex_;
  std::condition_variable became_readable_;
  bool is_closed_ = false;
  std::multimap<TaskRank, TaskPtr> waiting_;
  std::vector<Batch> batches_;
  std::optional<size_t> open_;  // The first waiting task always fits into it.
  // The most recently used come last and are taken first, since they may still be in a cache.
  std::vector<size_t> free_batches_;
  std::vector<size_t> free_uploaders_;
  unsigned reading_ = 0;
  ReaderPolicy reader_policy_;
  std::optional<Clock::time_point> out_of_batches_since_;
  u64 bytes_read_ = 0;
  // The lowest that was timed, since a copy may also have waited for those of other streams.
  Seconds bus_time_per_byte_ = Seconds::max();
  GpuStats stats_;
};

}  // namespace dragon::gpu
