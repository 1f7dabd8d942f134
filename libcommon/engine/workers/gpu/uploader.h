// Copies tasks' bytes to a GPU through two small pinned buffers: one is filled while the other is
// uploaded. One thread at a time may use it. A failure of the device throws CudaError.
#pragma once

#include "engine/workers/gpu/batch_hasher.h"
#include "io/reader.h"

namespace dragon::gpu {

class Uploader {
 public:
  struct Times {
    Seconds reading{};
    Seconds waiting{};            // For the device.
    Seconds bus_time_per_byte{};  // The lowest so far. Seconds::max() until a copy has been timed.
  };

  explicit Uploader(size_t staging_bytes);

  // Queues the uploads, and notes input errors in the task's result.
  Times upload(PlacedTask& placed, DeviceBuffer& to, Reader& reader);

  const DeviceWait& wait() const { return wait_; }

 private:
  struct Staging {
    kernels::cuda::PinnedArray<u8> bytes;
    kernels::cuda::Event uploaded = kernels::cuda::make_event();
  };

  template <class Read>
  void append(u64 bytes, Read read);
  void read_span(const Span& span, bool is_recheck, Reader& reader);
  void flush();

  DeviceWait wait_;
  std::array<Staging, 2> staging_;
  u64 copies_ = 0;  // So far. The next is from staging_[copies_ % 2].

  // The upload in progress.
  DeviceBuffer* to_ = nullptr;
  size_t offset_ = 0;  // Where the staged bytes go.
  size_t staged_ = 0;
  Seconds waiting_{};

  // The copies that are timed use these events instead of their buffer's.
  kernels::cuda::Event timed_start_ = kernels::cuda::make_event(true);
  kernels::cuda::Event timed_end_ = kernels::cuda::make_event(true);
  size_t timed_bytes_ = 0;
  Seconds time_per_byte_ = Seconds::max();
};

}  // namespace dragon::gpu
