// Move-only owners of CUDA resources, and the exception for a failed call. Each must be made and
// used by threads whose current device is the one it belongs to.
#pragma once

#include <cuda_runtime.h>

#include <memory>
#include <stdexcept>
#include <string>
#include <type_traits>

#include "kernels/word.h"

namespace dragon::kernels::cuda {

class CudaError : public std::runtime_error {
 public:
  CudaError(cudaError_t code, const char* action)
      : std::runtime_error(std::string(action) + ": " + cudaGetErrorString(code)), code_(code) {}

  // The one failure after which a device is still usable.
  bool out_of_memory() const { return code_ == cudaErrorMemoryAllocation; }

 private:
  cudaError_t code_;
};

inline void check(cudaError_t code, const char* action) {
  if (code == cudaSuccess) return;
  // Clear the thread's last error, or it would be blamed on a later call.
  static_cast<void>(cudaGetLastError());
  throw CudaError(code, action);
}

// Releasing fails only on a device that is lost, and then there is nothing left to do about it.
template <auto Release>
struct Releaser {
  template <class Handle>
  void operator()(Handle handle) const {
    static_cast<void>(Release(handle));
  }
};

using Stream = std::unique_ptr<std::remove_pointer_t<cudaStream_t>, Releaser<cudaStreamDestroy>>;
using Event = std::unique_ptr<std::remove_pointer_t<cudaEvent_t>, Releaser<cudaEventDestroy>>;

inline Stream make_stream() {
  cudaStream_t stream = nullptr;
  check(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking), "creating a stream");
  return Stream(stream);
}

// Waiting for it sleeps instead of spinning. Recording a timed one takes the device longer.
inline Event make_event(bool is_timed = false) {
  cudaEvent_t event = nullptr;
  check(cudaEventCreateWithFlags(&event,
                                 cudaEventBlockingSync | (is_timed ? 0U : cudaEventDisableTiming)),
        "creating an event");
  return Event(event);
}

inline void record(const Event& event, cudaStream_t stream) {
  check(cudaEventRecord(event.get(), stream), "recording an event");
}

// Both events must be timed, and complete.
inline double seconds_between(const Event& first, const Event& last) {
  float milliseconds = 0;
  check(cudaEventElapsedTime(&milliseconds, first.get(), last.get()), "timing the device");
  return milliseconds / 1e3;
}

inline void copy_to_device(void* to, const void* from, size_t bytes, cudaStream_t stream) {
  check(cudaMemcpyAsync(to, from, bytes, cudaMemcpyHostToDevice, stream), "copying to the device");
}

inline void copy_from_device(void* to, const void* from, size_t bytes, cudaStream_t stream) {
  check(cudaMemcpyAsync(to, from, bytes, cudaMemcpyDeviceToHost, stream),
        "copying from the device");
}

enum class Memory { device, pinned };

// Making or destroying one is slow, and can stall the whole device.
template <class T, Memory Kind>
class Array {
 public:
  explicit Array(size_t size) : size_(size) {
    void* memory = nullptr;
    if constexpr (Kind == Memory::device) {
      check(cudaMalloc(&memory, size * sizeof(T)), "allocating device memory");
    } else {
      check(cudaHostAlloc(&memory, size * sizeof(T), cudaHostAllocDefault), "pinning host memory");
    }
    memory_.reset(memory);
  }

  T* data() const { return static_cast<T*>(memory_.get()); }
  size_t size() const { return size_; }

 private:
  using Release =
      std::conditional_t<Kind == Memory::device, Releaser<cudaFree>, Releaser<cudaFreeHost>>;

  std::unique_ptr<void, Release> memory_;
  size_t size_;
};

template <class T>
using DeviceArray = Array<T, Memory::device>;
template <class T>
using PinnedArray = Array<T, Memory::pinned>;

// A pinned array and its copy on the device.
template <class T>
struct Mirrored {
  explicit Mirrored(size_t size) : device(size), host(size) {}

  void upload(size_t count, cudaStream_t stream) const {
    copy_to_device(device.data(), host.data(), count * sizeof(T), stream);
  }
  void download(size_t count, cudaStream_t stream) const {
    copy_from_device(host.data(), device.data(), count * sizeof(T), stream);
  }

  DeviceArray<T> device;
  PinnedArray<T> host;
};

}  // namespace dragon::kernels::cuda
