// One CUDA device as a worker. Reader threads copy tasks through small pinned buffers into large
// batches on the device. Each batch has a stream, and a thread that launches its kernels and waits
// for them, so uploads, kernels and downloads overlap and no reader waits for a kernel.
#pragma once

#include <deque>
#include <thread>

#include "engine/workers/gpu/batch_queue.h"

namespace dragon::gpu {

class DeviceWorker final : public Worker {
 public:
  // Makes the device current, allocates all that it will need, pinning about `pinned_bytes` at
  // most, and runs the known-answer test. Throws if any of that fails. The same thread must destroy
  // it.
  DeviceWorker(int device, u64 pinned_bytes, const GpuSettings& settings, Storage& storage,
               WorkerEvents& events);
  DeviceWorker(const DeviceWorker&) = delete;
  DeviceWorker& operator=(const DeviceWorker&) = delete;
  ~DeviceWorker() override;

  const WorkerInfo& info() const { return info_; }
  u64 bytes_sent() const override { return bytes_sent_; }
  std::optional<GpuStats> gpu_stats() const override { return queue_.stats(); }
  void submit(TaskPtr task) override;

  // Reports the device lost if a thread has waited for it longer than timeouts().gpu_silence. Time
  // spent reading files does not count. Call it every kTick.
  void check_for_hang(Clock::time_point now);
  bool is_lost() const { return lost_; }

 private:
  BufferPlan allocate(u64 pinned_bytes);
  void start(std::function<void()> work);
  void read_tasks();
  void hash_batches(size_t batch);
  void give_up(const std::string& cause);

  int device_;
  GpuSettings settings_;
  Storage& storage_;
  WorkerEvents& events_;
  WorkerInfo info_;
  DeviceConstants constants_;
  // The buffers are destroyed first, which waits for the copies from the uploaders' memory.
  std::deque<Uploader> uploaders_;
  std::deque<DeviceBuffer> buffers_;
  BufferPlan plan_;
  BatchQueue queue_;
  std::atomic<bool> lost_ = false;
  Clock::time_point last_check_;
  Clock::time_point awake_since_;
  u64 bytes_sent_ = 0;
  std::vector<std::jthread> threads_;
};

}  // namespace dragon::gpu
