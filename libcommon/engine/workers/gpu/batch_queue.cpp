#include "engine/workers/gpu/batch_queue.h"

#include "base/check.h"

namespace dragon::gpu {
namespace {

// Copies and kernels are fastest on aligned addresses.
constexpr size_t kTaskAlignment = 256;
// The longest that a task which has been read waits for the rest of its batch. Storage that hangs
// then holds up only its own tasks.
constexpr std::chrono::milliseconds kBatchWaitMax{100};

}  // namespace

BatchQueue::BatchQueue(const BufferPlan& plan)
    : batches_(plan.streams), reader_policy_(plan.readers, plan.has_fixed_readers) {
  stats_.tuning = {plan.staging_bytes, plan.batch_bytes, plan.streams, reader_policy_.readers()};
  for (size_t i = plan.streams; i-- != 0;) free_batches_.push_back(i);
  for (size_t i = plan.readers; i-- != 0;) free_uploaders_.push_back(i);
}

void BatchQueue::push(TaskPtr task) {
  const std::lock_guard lock(mutex_);
  CHECK(task->requirements.bytes <= stats_.tuning.batch_bytes);
  waiting_.emplace(task->rank, std::move(task));
  advance();
}

std::optional<BatchQueue::Read> BatchQueue::take_read() {
  std::unique_lock lock(mutex_);
  became_readable_.wait(lock,
                        [&] { return is_closed_ || (has_placeable_task() && has_free_reader()); });
  if (is_closed_) return {};
  Batch& batch = batches_[open_.value()];
  TaskPtr task = std::move(waiting_.extract(waiting_.begin()).mapped());
  const size_t offset = batch.bytes;
  batch.bytes += divide_up<u64>(task->requirements.bytes, kTaskAlignment) * kTaskAlignment;
  const Read read{batch.being_read.emplace(batch.being_read.end(), std::move(task), offset),
                  open_.value(), free_uploaders_.back()};
  ++reading_;
  free_uploaders_.pop_back();
  advance();
  return read;
}

void BatchQueue::finish_read(const Read& read, const Uploader::Times& times) {
  const std::lock_guard lock(mutex_);
  stats_.times.reading += times.reading;
  bytes_read_ += read.placed->task->requirements.bytes;
  bus_time_per_byte_ = std::min(bus_time_per_byte_, times.bus_time_per_byte);
  if (bus_time_per_byte_ != Seconds::max()) stats_.times.upload = bus_time_per_byte_ * bytes_read_;
  reader_policy_.record(times.reading, times.waiting, has_placeable_task() && !has_free_reader());
  stats_.tuning.readers = reader_policy_.readers();
  --reading_;
  free_uploaders_.push_back(read.uploader);
  Batch& batch = batches_[read.batch];
  batch.read.splice(batch.read.end(), batch.being_read, read.placed);
  if (batch.read.size() == 1 || batch.is_ready()) batch.changed.notify_one();
  advance();
}

std::list<PlacedTask> BatchQueue::take_batch(size_t batch) {
  std::unique_lock lock(mutex_);
  Batch& wanted = batches_[batch];
  wanted.changed.wait(lock, [&] { return is_closed_ || !wanted.read.empty(); });
  wanted.changed.wait_for(lock, kBatchWaitMax, [&] { return is_closed_ || wanted.is_ready(); });
  if (is_closed_) return {};
  if (open_ == batch) {
    seal();
    advance();
  }
  return std::exchange(wanted.read, {});
}

void BatchQueue::finish_batch(size_t batch, const GpuTimes& times) {
  const std::lock_guard lock(mutex_);
  stats_.times.add(times);
  ++stats_.batches;
  Batch& finished = batches_[batch];
  if (!finished.being_read.empty() || !finished.read.empty()) return;
  finished.bytes = 0;
  finished.is_sealed = false;
  free_batches_.push_back(batch);
  advance();
}

// A batch is sealed when it is full. If there is nothing more to read, it is sealed early, unless
// the device has plenty to do: then it may as well wait for more tasks.
void BatchQueue::advance() {
  if (open_) {
    const Batch& batch = batches_[*open_];
    const size_t sealed = batches_.size() - free_batches_.size() - 1;
    if (waiting_.empty() ? batch.being_read.empty() && 2 * sealed < batches_.size()
                         : batch.bytes + waiting_.begin()->second->requirements.bytes >
                               stats_.tuning.batch_bytes)
      seal();
  }
  if (waiting_.empty()) return;
  if (!open_ && free_batches_.empty()) {
    if (!out_of_batches_since_) out_of_batches_since_ = Clock::now();
    return;
  }
  if (!open_) {
    open_ = free_batches_.back();
    free_batches_.pop_back();
  }
  if (const auto since = std::exchange(out_of_batches_since_, {}))
    stats_.times.waiting += Clock::now() - *since;
  if (has_free_reader()) became_readable_.notify_one();
}

void BatchQueue::seal() {
  Batch& batch = batches_[std::exchange(open_, {}).value()];
  batch.is_sealed = true;
  if (batch.is_ready()) batch.changed.notify_one();
}

void BatchQueue::close() {
  const std::lock_guard lock(mutex_);
  is_closed_ = true;
  became_readable_.notify_all();
  for (Batch& batch : batches_) batch.changed.notify_one();
}

GpuStats BatchQueue::stats() const {
  const std::lock_guard lock(mutex_);
  return stats_;
}

}  // namespace dragon::gpu
