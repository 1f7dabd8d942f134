// The device memory that holds one batch, with the stream on which it is uploaded and hashed, and
// the arrays that its kernels need. Everything is allocated at once, on the current device.
//
// Any number of threads may upload to it. Once they have finished, one thread may call the rest,
// each of which waits for the device. Failures throw CudaError.
#pragma once

#include <atomic>
#include <functional>
#include <mutex>
#include <vector>

#include "engine/workers/gpu/buffer_plan.h"
#include "kernels/cuda/batch.h"
#include "kernels/cuda/resources.h"

namespace dragon::gpu {

AlgorithmSet device_algorithms();

// The tables that kernels read, in the current device's memory.
class DeviceConstants {
 public:
  DeviceConstants();
  const kernels::cuda::Constants* get() const { return memory_.device.data(); }

 private:
  kernels::cuda::Mirrored<kernels::cuda::Constants> memory_{1};
};

// When a thread began to wait for the device, so that another thread can notice a hang.
class DeviceWait {
 public:
  template <class Call>
  void during(Call call) {
    since_ = Clock::now();
    call();
    since_ = Clock::time_point::max();
  }
  Clock::time_point since() const { return since_; }

 private:
  std::atomic<Clock::time_point> since_ = Clock::time_point::max();
};

// Part of a DeviceBuffer. The host may compute with its addresses, but cannot read from them.
using DeviceBytes = std::span<const u8>;

class DeviceBuffer {
 public:
  // A message to hash. If it is not whole, it is a range that DeviceSteps::split() has returned.
  struct Message {
    DeviceBytes bytes;
    u64 offset = 0;  // Within the piece that it is part of.
    bool is_whole = true;
  };
  // As cuda::ChunkSearch, with `stop` counted from the start of `bytes`.
  struct Search {
    DeviceBytes bytes;
    u64 stop;
  };
  using OnOutput = std::function<void(size_t message, const u8* output)>;
  using OnChunk = std::function<void(size_t search, DeviceBytes chunk, bool is_blank)>;

  DeviceBuffer(const BufferPlan& plan, const DeviceConstants& constants);
  DeviceBuffer(const DeviceBuffer&) = delete;
  DeviceBuffer& operator=(const DeviceBuffer&) = delete;
  ~DeviceBuffer();

  DeviceBytes bytes() const { return {data_.data(), data_.size() - kernels::cuda::kOverreadBytes}; }

  // Queues a copy from pinned memory, and records `done` after it. `started`, if given, is recorded
  // just before it.
  void upload(std::span<const u8> from, size_t offset, const kernels::cuda::Event& done,
              const kernels::cuda::Event* started = nullptr);

  // Flags the possible cuts before `end` for chunks of this average size, as search() needs.
  void scan(u32 average, const u8* end);
  // These two report in order.
  void hash(Algorithm algorithm, std::span<const Message> messages, const OnOutput& on_output);
  void search(std::span<const Search> searches, const OnChunk& on_chunk);
  // The ranges of device memory, joined.
  std::vector<u8> download(std::span<const DeviceBytes> ranges);

  // The time of the kernels and downloads since the last call.
  GpuTimes take_times() { return std::exchange(times_, {}); }
  const DeviceWait& wait() const { return wait_; }

 private:
  u32 offset_of(DeviceBytes bytes) const { return static_cast<u32>(bytes.data() - data_.data()); }
  void run(const std::function<void()>& launch, const std::function<void()>& download);

  const DeviceConstants& constants_;
  kernels::cuda::Stream stream_ = kernels::cuda::make_stream();
  kernels::cuda::Event started_ = kernels::cuda::make_event(true);
  kernels::cuda::Event launched_ = kernels::cuda::make_event(true);
  kernels::cuda::Event done_ = kernels::cuda::make_event(true);
  std::mutex upload_mutex_;
  kernels::cuda::DeviceArray<u8> data_;
  kernels::cuda::Mirrored<kernels::cuda::Message> messages_;
  kernels::cuda::Mirrored<kernels::cuda::Output> outputs_;
  kernels::cuda::DeviceArray<kernels::cuda::Output> scratch_;
  kernels::cuda::Mirrored<kernels::cuda::ChunkSearch> searches_;
  kernels::cuda::DeviceArray<u8> cells_;
  kernels::cuda::DeviceArray<u32> chunks_;
  kernels::cuda::ChunkBatch scanned_{};
  DeviceWait wait_;
  GpuTimes times_;
};

}  // namespace dragon::gpu
