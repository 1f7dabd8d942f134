#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <deque>
#include <map>
#include <mutex>
#include <string>
#include <thread>
#include <utility>

#include "cuda_runtime.h"

// NOLINTBEGIN(readability-identifier-naming,concurrency-mt-unsafe): CUDA's names; no one sets
// variables
struct StandInStream {
  int device;
  std::deque<std::function<void()>> queued{};
  std::size_t done = 0;
};

struct StandInEvent {
  StandInStream* stream = nullptr;
  std::size_t after = 0;
};

namespace {

constexpr int kPinned = -1;
constexpr std::align_val_t kAlignment{256};

thread_local int current_device = 0;

long setting(const char* name, long otherwise) {
  const char* value = std::getenv(name);
  return value != nullptr ? std::stol(value) : otherwise;
}

void insist(bool condition, const char* rule) {
  if (condition) return;
  static_cast<void>(std::fprintf(stderr, "CUDA stand-in: %s\n", rule));
  std::abort();
}

// Counts a call on the current device, and returns the kind of fault to inject, if any.
std::string fault_for_call() {
  static std::array<std::atomic<long>, 16> calls;
  const char* trigger = std::getenv("STAND_IN_TRIGGER");
  if (trigger != nullptr && ::access(trigger, F_OK) != 0) return "";
  const long call = ++calls.at(current_device);
  const char* value = std::getenv("STAND_IN_FAULT");
  const std::string fault = value != nullptr ? value : "";
  if (fault.empty() || std::stoi(fault.substr(5)) != current_device) return "";
  const long first = std::stol(fault.substr(fault.rfind(':') + 1));
  return (fault.starts_with("once") ? call == first : call >= first) ? fault.substr(0, 4) : "";
}

bool fails(const std::string& fault) { return fault == "lost" || fault == "once"; }

class Allocations {
 public:
  cudaError_t allocate(void** memory, std::size_t bytes, int place) {
    const std::string fault = fault_for_call();
    if (fault == "lost") return cudaErrorLaunchFailure;
    const std::lock_guard lock(mutex_);
    std::size_t used = bytes;
    for (const auto& [start, block] : blocks_) used += block.place == place ? block.bytes : 0;
    const auto capacity = static_cast<std::size_t>(setting("STAND_IN_MEMORY", -1));
    const bool is_full = fault == "full" && !std::exchange(was_full_, true);
    if (is_full || fault == "once" || (place != kPinned && used > capacity))
      return cudaErrorMemoryAllocation;
    *memory = std::memset(::operator new(bytes, kAlignment), 0xa5, bytes);
    blocks_[static_cast<char*>(*memory)] = {bytes, place};
    return cudaSuccess;
  }

  cudaError_t release(void* memory, int place) {
    insist(holds(memory, 1, place), "memory is freed as the wrong kind, or on the wrong device");
    const std::lock_guard lock(mutex_);
    blocks_.erase(static_cast<char*>(memory));
    ::operator delete(memory, kAlignment);
    return cudaSuccess;
  }

  bool holds(const void* memory, std::size_t bytes, int place) {
    const std::lock_guard lock(mutex_);
    const auto* start = static_cast<const char*>(memory);
    auto block = blocks_.upper_bound(start);
    if (block == blocks_.begin()) return false;
    --block;
    return block->second.place == place && start + bytes <= block->first + block->second.bytes;
  }

 private:
  struct Block {
    std::size_t bytes;
    int place;
  };

  std::mutex mutex_;
  std::map<const char*, Block> blocks_;
  bool was_full_ = false;
};

Allocations& allocations() {
  static Allocations all;
  return all;
}

cudaError_t enqueue(cudaStream_t stream, const std::string& fault,
                    std::function<void()> operation) {
  insist(stream->device == current_device, "a stream is used with another device current");
  if (fails(fault)) return cudaErrorLaunchFailure;
  stream->queued.push_back(std::move(operation));
  return cudaSuccess;
}

cudaError_t run_until(cudaStream_t stream, std::size_t count) {
  const std::string fault = fault_for_call();
  while (fault == "hang") std::this_thread::sleep_for(std::chrono::hours(1));
  if (fails(fault)) return cudaErrorLaunchFailure;
  for (; stream->done < count; ++stream->done, stream->queued.pop_front()) stream->queued.front()();
  return cudaSuccess;
}

}  // namespace

const char* cudaGetErrorString(cudaError_t error) {
  if (error == cudaErrorNoDevice) return "no CUDA-capable device is detected";
  return error == cudaErrorMemoryAllocation ? "out of memory" : "unspecified launch failure";
}

cudaError_t cudaGetLastError() { return cudaSuccess; }

cudaError_t cudaDriverGetVersion(int* version) {
  *version = CUDART_VERSION;
  return cudaSuccess;
}

cudaError_t cudaGetDeviceCount(int* count) {
  std::this_thread::sleep_for(std::chrono::milliseconds(setting("STAND_IN_START_MS", 0)));
  *count = static_cast<int>(setting("STAND_IN_DEVICES", 1));
  return *count == 0 ? cudaErrorNoDevice : cudaSuccess;
}

cudaError_t cudaSetDevice(int device) {
  current_device = device;
  return fails(fault_for_call()) ? cudaErrorLaunchFailure : cudaSuccess;
}

cudaError_t cudaGetDeviceProperties(cudaDeviceProp* properties, int device) {
  *properties = {"stand-in", {{static_cast<char>(device)}}, std::size_t{1} << 30};
  return fails(fault_for_call()) ? cudaErrorLaunchFailure : cudaSuccess;
}

cudaError_t cudaMalloc(void** memory, std::size_t bytes) {
  return allocations().allocate(memory, bytes, current_device);
}
cudaError_t cudaFree(void* memory) { return allocations().release(memory, current_device); }
cudaError_t cudaHostAlloc(void** memory, std::size_t bytes, unsigned /*flags*/) {
  return allocations().allocate(memory, bytes, kPinned);
}
cudaError_t cudaFreeHost(void* memory) { return allocations().release(memory, kPinned); }

cudaError_t cudaStreamCreateWithFlags(cudaStream_t* stream, unsigned /*flags*/) {
  if (fails(fault_for_call())) return cudaErrorLaunchFailure;
  *stream = new StandInStream{current_device};
  return cudaSuccess;
}

cudaError_t cudaStreamDestroy(cudaStream_t stream) {
  delete stream;
  return cudaSuccess;
}

cudaError_t cudaStreamSynchronize(cudaStream_t stream) {
  return run_until(stream, stream->done + stream->queued.size());
}

cudaError_t cudaEventCreateWithFlags(cudaEvent_t* event, unsigned /*flags*/) {
  if (fails(fault_for_call())) return cudaErrorLaunchFailure;
  *event = new StandInEvent;
  return cudaSuccess;
}

cudaError_t cudaEventDestroy(cudaEvent_t event) {
  delete event;
  return cudaSuccess;
}

cudaError_t cudaEventRecord(cudaEvent_t event, cudaStream_t stream) {
  *event = {stream, stream->done + stream->queued.size()};
  return enqueue(stream, fault_for_call(), [] {});
}

cudaError_t cudaEventSynchronize(cudaEvent_t event) {
  return run_until(event->stream, event->after);
}

cudaError_t cudaMemcpyAsync(void* to, const void* from, std::size_t bytes, cudaMemcpyKind kind,
                            cudaStream_t stream) {
  const bool download = kind == cudaMemcpyDeviceToHost;
  insist(allocations().holds(download ? to : from, bytes, kPinned),
         "a copy is not within pinned memory");
  insist(allocations().holds(download ? from : to, bytes, current_device),
         "a copy is not within device memory");
  const std::string fault = fault_for_call();
  return enqueue(stream, fault, [=, flip = download && fault == "flip"] {
    std::memcpy(to, from, bytes);
    if (flip) *static_cast<unsigned char*>(to) ^= 1;
  });
}

cudaError_t cudaMemsetAsync(void* to, int value, std::size_t bytes, cudaStream_t stream) {
  insist(allocations().holds(to, bytes, current_device), "a fill is not within device memory");
  return enqueue(stream, fault_for_call(), [=] { std::memset(to, value, bytes); });
}

cudaError_t standInLaunch(const cudaLaunchConfig_t& config, std::function<void()> thread) {
  insist(config.gridDim.x != 0 && config.blockDim.x != 0 && config.blockDim.x <= 1024,
         "a launch has an illegal shape");
  // Run the threads in reverse, so that no kernel can depend on their order.
  return enqueue(config.stream, fault_for_call(), [config, thread = std::move(thread)] {
    blockDim = config.blockDim;
    for (blockIdx = config.gridDim; blockIdx.x-- != 0;) {
      for (threadIdx = blockDim; threadIdx.x-- != 0;) thread();
    }
  });
}
// NOLINTEND(readability-identifier-naming,concurrency-mt-unsafe)
