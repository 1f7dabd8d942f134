// One CUDA device as a worker. Each reader thread has two slots of the ring, and fills one while
// the device works on the other; with a stream to each slot, uploads, kernels and downloads
// overlap.
#pragma once

#include <atomic>
#include <deque>
#include <thread>

#include "base/timeouts.h"
#include "engine/workers/batch_builder.h"
#include "engine/workers/gpu/gpu.h"
#include "engine/workers/gpu/slot.h"
#include "engine/workers/task_queue.h"

namespace dragon::gpu {

class DeviceWorker final : public Worker {
 public:
  // Makes the device current, allocates a ring of about `ring_bytes` and runs the known-answer
  // test. Throws if any of that fails. The same thread must destroy it.
  DeviceWorker(int device, u64 ring_bytes, const GpuSettings& settings, Storage& storage,
               WorkerEvents& events);
  DeviceWorker(const DeviceWorker&) = delete;
  DeviceWorker& operator=(const DeviceWorker&) = delete;
  ~DeviceWorker() override;

  const WorkerInfo& info() const { return info_; }
  u64 bytes_sent() const override { return bytes_sent_; }
  void submit(TaskPtr task) override;

  // Reports the device lost if a reader has waited for it longer than timeouts().gpu_silence. Time
  // spent reading files does not count. Call it every kTick.
  void check_for_hang(Clock::time_point now);
  bool is_lost() const { return lost_; }

 private:
  struct ReaderSlots {
    void allocate(size_t bytes, const DeviceConstants& constants) {
      slot_bytes = bytes;
      slots.clear();
      while (slots.size() < 2) slots.emplace_back(bytes, constants);
    }

    size_t slot_bytes = 0;
    std::deque<Slot> slots;
    std::atomic<Clock::time_point> waiting_since = Clock::time_point::max();
  };

  void prepare_ring(u64 ring_bytes);
  void run(ReaderSlots& reader);
  void keep_device_busy(ReaderSlots& reader, BatchBuilder& builder);
  void give_up(const std::string& cause);

  int device_;
  GpuSettings settings_;
  Storage& storage_;
  WorkerEvents& events_;
  WorkerInfo info_;
  DeviceConstants constants_;
  std::deque<ReaderSlots> readers_;
  TaskQueue queue_;
  std::atomic<bool> lost_ = false;
  Clock::time_point last_check_;
  Clock::time_point awake_since_;
  u64 bytes_sent_ = 0;
  std::vector<std::jthread> threads_;
};

}  // namespace dragon::gpu
