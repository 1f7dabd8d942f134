// How a GPU is fed, and where its time has gone.
#pragma once

#include "base/units.h"

namespace dragon {

// In a configuration, 0 stands for the default.
struct GpuTuning {
  u64 staging_bytes = 0;  // Of one pinned buffer. Each reader has two.
  u64 batch_bytes = 0;    // Of one buffer on the device. Each stream has one.
  unsigned streams = 0;
  unsigned readers = 0;
};

struct GpuTimes {
  void add(const GpuTimes& other) {
    reading += other.reading;
    upload += other.upload;
    kernels += other.kernels;
    download += other.download;
    waiting += other.waiting;
  }

  Seconds reading{};   // Filling staging buffers, added up over the readers.
  Seconds upload{};    // Estimated from a sample of the copies.
  Seconds kernels{};   // Added up over the streams, which overlap.
  Seconds download{};  // The same.
  Seconds waiting{};   // While tasks could not be read because no batch was free.
};

struct GpuStats {
  GpuTuning tuning;  // With the readers that are now in use.
  GpuTimes times;
  u64 batches = 0;
};

}  // namespace dragon
