// A GPU's temperature, utilisation and memory in use, from NVML if it is installed. An NVML call
// can hang on a faulty device, so a detached thread makes the calls. Any thread may use this.
#pragma once

#include <future>
#include <memory>
#include <optional>
#include <string>

#include "kernels/word.h"

namespace dragon::serve {

class GpuSensors {
 public:
  struct SensorValues {
    std::optional<u8> celsius;
    std::optional<u8> utilisation_percent;
    u64 memory_bytes_used = 0;
  };

  // NVML numbers devices differently from CUDA, so `uuid` is that of WorkerInfo.
  explicit GpuSensors(const std::string& uuid);
  GpuSensors(const GpuSensors&) = delete;
  GpuSensors& operator=(const GpuSensors&) = delete;
  ~GpuSensors();

  // Empty if the last sample is more than 5 seconds old.
  SensorValues latest() const;

 private:
  struct Shared;

  std::shared_ptr<Shared> shared_;
  std::future<void> ended_;
};

}  // namespace dragon::serve
