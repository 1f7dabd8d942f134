// Counting, naming and choosing CUDA devices.
#pragma once

#include <fmt/core.h>

#include "kernels/cuda/resources.h"

namespace dragon::gpu {

inline std::string version_text(int version) {
  return fmt::format("{}.{}", version / 1000, version % 1000 / 10);
}

struct DeviceCount {
  int count = 0;
  std::string absence{};  // Why there are none.
  // A driver is installed but does not work, which its administrator will want to know.
  bool is_driver_faulty = false;
};

inline DeviceCount count_devices() {
  int count = 0;
  const cudaError_t error = cudaGetDeviceCount(&count);
  if (error == cudaSuccess && count > 0) return {count};
  int driver = 0;
  if (cudaDriverGetVersion(&driver) != cudaSuccess || driver == 0)
    return {0, "no NVIDIA driver is installed"};
  if (error == cudaErrorInsufficientDriver) {
    return {0,
            fmt::format(
                "the NVIDIA driver supports CUDA {}, and this build needs {}; update the driver",
                version_text(driver), version_text(CUDART_VERSION)),
            true};
  }
  if (error == cudaSuccess || error == cudaErrorNoDevice)
    return {0, cudaGetErrorString(cudaErrorNoDevice)};
  return {0, cudaGetErrorString(error), true};
}

// For the calling thread. Returns `device`.
inline int make_current(int device) {
  kernels::cuda::check(cudaSetDevice(device), "selecting the device");
  return device;
}

inline cudaDeviceProp properties_of(int device) {
  cudaDeviceProp properties{};
  kernels::cuda::check(cudaGetDeviceProperties(&properties, device), "examining the device");
  return properties;
}

inline std::string name_of(int device, const cudaDeviceProp& properties) {
  return fmt::format("gpu{} ({})", device, properties.name);
}

}  // namespace dragon::gpu
