// One entry in a device's ring: a pinned host buffer, a matching device buffer, and a CUDA stream.
//
//   fill buffer() -> upload -> scan? -> launch each spec -> submit -> wait -> collect each
//
// Belongs to one thread, and uses that thread's current device. Failures throw CudaError.
#pragma once

#include <vector>

#include "base/limits.h"
#include "engine/workers/hashers.h"
#include "kernels/cuda/batch.h"
#include "kernels/cuda/resources.h"
#include "kernels/fastcdc/scanner.h"
#include "model/task.h"

namespace dragon::gpu {

// The largest slot holds 1,024 chunks of 16 KiB, enough to keep a GPU busy.
constexpr size_t kGpuSlotBytesMax = 16 * kMiB;
constexpr size_t kGpuSlotBytesMin = 256 * kKiB;

AlgorithmSet device_algorithms();

// The tables that kernels read, in the current device's memory.
class DeviceConstants {
 public:
  DeviceConstants();
  const kernels::cuda::Constants* get() const { return memory_.device.data(); }

 private:
  kernels::cuda::Mirrored<kernels::cuda::Constants> memory_;
};

class Slot {
 public:
  Slot(size_t bytes, const DeviceConstants& constants);
  Slot(const Slot&) = delete;
  Slot& operator=(const Slot&) = delete;
  ~Slot();

  std::span<u8> buffer() const { return {data_.host.data(), bytes_}; }
  void upload(size_t bytes);

  // Waits for the device. The hints hold until the next scan.
  kernels::fastcdc::Hints scan(u32 average);

  // The segments lie in the buffer, and must stay as they are until they are collected.
  void launch(size_t spec, Algorithm algorithm, std::span<const kernels::Segment> segments);
  void submit();
  void wait() const;
  // Writes digests and extends partials, as a Hasher does. Partial segments of serial messages,
  // which a GPU cannot speed up, are hashed here by `host`.
  void collect(size_t spec, Algorithm algorithm, std::span<const kernels::Segment> segments,
               Hashers& host);

 private:
  struct SpecMemory {
    kernels::cuda::Mirrored<kernels::cuda::Message> messages;
    kernels::cuda::Mirrored<kernels::cuda::Output> outputs;
    kernels::cuda::Array<kernels::cuda::Output, kernels::cuda::Memory::device> scratch;
  };

  size_t bytes_;
  size_t uploaded_ = 0;
  const DeviceConstants& constants_;
  kernels::cuda::Stream stream_;
  kernels::cuda::Event done_;
  kernels::cuda::Mirrored<u8> data_;
  kernels::cuda::Mirrored<u8> cells_;
  std::vector<SpecMemory> specs_;
  std::vector<kernels::cuda::Message> messages_;
};

}  // namespace dragon::gpu
