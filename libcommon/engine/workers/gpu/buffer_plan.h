// Chooses the sizes of a GPU's buffers, within the memory that it may use on the host and on the
// device. No I/O.
#pragma once

#include <algorithm>
#include <bit>

#include "base/limits.h"
#include "engine/workers/gpu/gpu.h"

namespace dragon::gpu {

struct BufferPlan : GpuTuning {
  // `pinned_bytes` is this device's share of the settings' budget.
  BufferPlan(const GpuSettings& settings, u64 pinned_bytes, u64 device_bytes)
      : GpuTuning(settings.tuning), has_fixed_readers(readers != 0) {
    if (streams == 0) streams = kStreams;
    // Half of the pinned memory is for staging, and half for the lists of messages.
    const u64 half = pinned_bytes / 2;
    if (readers == 0) {
      const u64 affordable = half / 2 / std::max(staging_bytes, kStagingBytesEfficient);
      readers = static_cast<unsigned>(
          std::clamp<u64>(std::min<u64>(settings.readers_max, affordable), 1, kReadersMax));
    }
    if (staging_bytes == 0) {
      staging_bytes = std::clamp(std::bit_floor(half / 2 / readers), limits::kGpuStagingBytesMin,
                                 kStagingBytes);
    }
    // Halved, to leave room for the kernels' scratch space and for CUDA's own needs.
    const u64 fitting =
        std::bit_floor(device_bytes / 100 * settings.memory_percent_max / 2 / streams);
    batch_bytes = std::min(batch_bytes != 0 ? batch_bytes : kBatchBytes,
                           std::max(fitting, limits::kGpuBatchBytesMin));
    messages = std::clamp<u64>(std::bit_floor(half / streams / kPinnedBytesPerMessage),
                               kMessagesMin, kMessagesMax);
  }

  // For a device or a host that is short of memory. Returns false if the plan cannot shrink.
  bool halve() {
    if (batch_bytes / 2 < limits::kGpuBatchBytesMin) return false;
    batch_bytes /= 2;
    staging_bytes =
        std::max(std::min(staging_bytes, batch_bytes / 16), limits::kGpuStagingBytesMin);
    messages = std::max(std::min(messages, batch_bytes / 4096), kMessagesMin);
    return true;
  }

  u64 pinned_bytes() const {
    return u64{2} * readers * staging_bytes + streams * messages * kPinnedBytesPerMessage;
  }

  bool has_fixed_readers;  // If not, `readers` is the most that may be used.
  u64 messages;            // The most that one launch takes.

  // A message, its output and a search for chunks.
  static constexpr u64 kPinnedBytesPerMessage = 72;

 private:
  // One batch is filled while the others are hashed. A 256K message takes one GPU thread several
  // times as long as a batch takes to fill. A device has only 8 queues.
  static constexpr unsigned kStreams = 6;
  // 8,192 chunks of 16K, which is enough threads to keep a large GPU busy.
  static constexpr u64 kBatchBytes = 128 * kMiB;
  // Small enough to stay in the CPU's cache, and large enough that the few microseconds between two
  // copies cost little. If memory is short, there are fewer readers before it falls below a
  // quarter.
  static constexpr u64 kStagingBytes = 2 * kMiB;
  static constexpr u64 kStagingBytesEfficient = kStagingBytes / 4;
  static constexpr u64 kReadersMax = 32;
  static constexpr u64 kMessagesMin = 1024;
  static constexpr u64 kMessagesMax = 32768;
};

}  // namespace dragon::gpu
