// The part of CUDA that DRAGON uses, on the host, so that the real kernels and the real GPU worker
// run under the sanitizers. Only tests are linked with it.
//
// A stream runs nothing until someone waits for it, and fresh memory is garbage, so a missing wait
// or a buffer reused too soon gives a wrong digest. The environment configures it:
//
//   STAND_IN_DEVICES   how many devices there are (1)
//   STAND_IN_START_MS  how long counting them takes (0)
//   STAND_IN_DRIVER    the CUDA version that the driver supports (12000, which is just enough)
//   STAND_IN_MEMORY    bytes on each device (no limit)
//   STAND_IN_FAULT     KIND:DEVICE:N, from that device's Nth call on, where KIND is
//                        lost  every call fails        hang  no wait ends
//                        flip  downloads are damaged   once  only that call fails
//   STAND_IN_TRIGGER   a file: calls are not counted, and no fault is injected, until it exists
//   STAND_IN_AFTER     the same, until a device has been sent this many bytes
//   STAND_IN_MARK      a file that is made when a wait begins to hang
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>

// NOLINTBEGIN: the names are CUDA's
#define CUDART_VERSION 12000
#define __global__
#define __device__
#define __forceinline__ inline

struct alignas(16) uint4 {
  unsigned x, y, z, w;
};
struct dim3 {
  constexpr dim3(unsigned first = 1) : x(first) {}
  unsigned x;
};
inline thread_local dim3 blockIdx, blockDim, threadIdx;

inline unsigned min(unsigned a, unsigned b) { return a < b ? a : b; }
// What the current kernel thread has loaded through __ldg(), for the cost model.
inline thread_local std::size_t standInLoadedBytes;
template <class T>
T __ldg(const T* at) {
  standInLoadedBytes += sizeof(T);
  return *at;
}
inline int __ffsll(long long bits) { return __builtin_ffsll(bits); }
inline void atomicXor(unsigned* at, unsigned value) { *at ^= value; }
inline unsigned __funnelshift_r(unsigned low, unsigned high, unsigned bits) {
  return static_cast<unsigned>((std::uint64_t{high} << 32 | low) >> (bits % 32));
}
inline std::uint64_t __umul64hi(std::uint64_t a, std::uint64_t b) {
  return static_cast<std::uint64_t>(__uint128_t{a} * b >> 64);
}

enum cudaError_t {
  cudaSuccess = 0,
  cudaErrorMemoryAllocation = 2,
  cudaErrorInsufficientDriver = 35,
  cudaErrorNoDevice = 100,
  cudaErrorLaunchFailure = 719,
};
enum cudaMemcpyKind { cudaMemcpyHostToDevice, cudaMemcpyDeviceToHost };
constexpr unsigned cudaStreamNonBlocking = 1;
constexpr unsigned cudaEventBlockingSync = 1;
constexpr unsigned cudaEventDisableTiming = 2;
constexpr unsigned cudaHostAllocDefault = 0;

using cudaStream_t = struct StandInStream*;
using cudaEvent_t = struct StandInEvent*;
struct cudaDeviceProp {
  char name[256];
  struct {
    char bytes[16];
  } uuid;
  std::size_t totalGlobalMem;
};
struct cudaLaunchConfig_t {
  dim3 gridDim;
  dim3 blockDim;
  cudaStream_t stream;
};

const char* cudaGetErrorString(cudaError_t error);
cudaError_t cudaGetLastError();
cudaError_t cudaDriverGetVersion(int* version);
cudaError_t cudaGetDeviceCount(int* count);
cudaError_t cudaSetDevice(int device);
cudaError_t cudaGetDeviceProperties(cudaDeviceProp* properties, int device);
cudaError_t cudaMalloc(void** memory, std::size_t bytes);
cudaError_t cudaFree(void* memory);
cudaError_t cudaHostAlloc(void** memory, std::size_t bytes, unsigned flags);
cudaError_t cudaFreeHost(void* memory);
cudaError_t cudaStreamCreateWithFlags(cudaStream_t* stream, unsigned flags);
cudaError_t cudaStreamDestroy(cudaStream_t stream);
cudaError_t cudaStreamSynchronize(cudaStream_t stream);
cudaError_t cudaEventCreateWithFlags(cudaEvent_t* event, unsigned flags);
cudaError_t cudaEventDestroy(cudaEvent_t event);
cudaError_t cudaEventRecord(cudaEvent_t event, cudaStream_t stream);
cudaError_t cudaEventSynchronize(cudaEvent_t event);
cudaError_t cudaEventElapsedTime(float* milliseconds, cudaEvent_t start, cudaEvent_t end);
cudaError_t cudaMemcpyAsync(void* to, const void* from, std::size_t bytes, cudaMemcpyKind kind,
                            cudaStream_t stream);
cudaError_t cudaMemsetAsync(void* to, int value, std::size_t bytes, cudaStream_t stream);

cudaError_t standInLaunch(const cudaLaunchConfig_t& config, std::function<void()> thread);

template <class... Parameters, class... Arguments>
cudaError_t cudaLaunchKernelEx(const cudaLaunchConfig_t* config, void (*kernel)(Parameters...),
                               const Arguments&... arguments) {
  return standInLaunch(*config, [=] { kernel(arguments...); });
}
// NOLINTEND
