// Move-only owners of CUDA resources, and the exception for a failed call. Each must be made and
// used by threads whose current device is the one it belongs to.
#pragma once

#include <cuda_runtime.h>

#include <algorithm>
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

inline Event make_event() {
  cudaEvent_t event = nullptr;
  check(cudaEventCreateWithFlags(&event, cudaEventDisableTiming | cudaEventBlockingSync),
        "creating an event");
  return Event(event);
}

enum class Memory { device, pinned };

template <class T, Memory Kind>
class Array {
 public:
  // Makes room for `count` elements. If the array has to grow its contents are lost, and no stream
  // may be using it. Allocation is slow and stalls the device, so it grows in large steps.
  void reserve(size_t count) {
    if (count <= capacity_) return;
    count = std::max(count, 2 * capacity_);
    memory_.reset();
    capacity_ = 0;
    void* memory = nullptr;
    if constexpr (Kind == Memory::device) {
      check(cudaMalloc(&memory, count * sizeof(T)), "allocating device memory");
    } else {
      check(cudaHostAlloc(&memory, count * sizeof(T), cudaHostAllocDefault), "pinning host memory");
    }
    memory_.reset(memory);
    capacity_ = count;
  }

  T* data() const { return static_cast<T*>(memory_.get()); }

 private:
  using Release =
      std::conditional_t<Kind == Memory::device, Releaser<cudaFree>, Releaser<cudaFreeHost>>;

  std::unique_ptr<void, Release> memory_;
  size_t capacity_ = 0;
};

// A pinned array and its copy on the device.
template <class T>
struct Mirrored {
  void reserve(size_t count) {
    device.reserve(count);
    host.reserve(count);
  }
  void upload(size_t count, cudaStream_t stream) const {
    check(cudaMemcpyAsync(device.data(), host.data(), count * sizeof(T), cudaMemcpyHostToDevice,
                          stream),
          "copying to the device");
  }
  void download(size_t count, cudaStream_t stream) const {
    check(cudaMemcpyAsync(host.data(), device.data(), count * sizeof(T), cudaMemcpyDeviceToHost,
                          stream),
          "copying from the device");
  }

  Array<T, Memory::pinned> host;
  Array<T, Memory::device> device;
};

}  // namespace dragon::kernels::cuda
