#include <sys/stat.h>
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

#include "cost_model.h"
#include "cuda_runtime.h"

// NOLINTBEGIN(readability-identifier-naming,concurrency-mt-unsafe): CUDA's names; no one sets
// variables
struct StandInStream {
  int device;
  std::size_t number;
  std::mutex mutex{};
  std::deque<std::function<stand_in::Cost()>> queued{};
  std::atomic<std::size_t> done = 0;
  stand_in::Time end{};  // Under a cost model, when its last operation will be complete.
};

struct StandInEvent {
  bool is_timed;
  StandInStream* stream = nullptr;
  std::size_t after = 0;
  stand_in::Time time{};
};

namespace {

using stand_in::Cost;
using stand_in::cost_model;

constexpr int kPinned = -1;
// Filling all of a large allocation with garbage would take too long. The rest of it is zeros.
constexpr std::size_t kGarbageBytesMax = 256 << 10;
constexpr std::align_val_t kAlignment{256};

thread_local int current_device = 0;
std::array<std::atomic<long>, 16> uploaded_bytes;
std::array<std::atomic<std::size_t>, 16> open_streams;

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
  if (uploaded_bytes.at(current_device) < setting("STAND_IN_AFTER", 0)) return "";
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
    if (fault == "once" || (place != kPinned && used > capacity)) return cudaErrorMemoryAllocation;
    *memory =
        std::memset(::operator new(bytes, kAlignment), 0xa5, std::min(bytes, kGarbageBytesMax));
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
};

Allocations& allocations() {
  static Allocations all;
  return all;
}

// If `event` is given, it is recorded after the operation.
cudaError_t enqueue(cudaStream_t stream, const std::string& fault, std::function<Cost()> operation,
                    cudaEvent_t event = nullptr) {
  insist(stream->device == current_device, "a stream is used with another device current");
  if (fails(fault)) return cudaErrorLaunchFailure;
  const std::lock_guard lock(stream->mutex);
  if (cost_model != nullptr) {
    stream->end = cost_model->enqueue(stream->device, stream->number, operation());
  } else {
    stream->queued.push_back(std::move(operation));
  }
  if (event != nullptr)
    *event = {event->is_timed, stream, stream->done + stream->queued.size(), stream->end};
  return cudaSuccess;
}

cudaError_t wait_for(const StandInEvent& event) {
  const std::string fault = fault_for_call();
  const char* const mark = std::getenv("STAND_IN_MARK");
  if (fault == "hang" && mark != nullptr) ::mknod(mark, S_IFREG | 0600, 0);
  while (fault == "hang") std::this_thread::sleep_for(std::chrono::hours(1));
  if (fails(fault)) return cudaErrorLaunchFailure;
  if (cost_model != nullptr) cost_model->wait_until(event.time);
  StandInStream& stream = *event.stream;
  if (stream.done >= event.after) return cudaSuccess;
  const std::lock_guard lock(stream.mutex);
  for (; stream.done < event.after; ++stream.done, stream.queued.pop_front())
    stream.queued.front()();
  return cudaSuccess;
}

}  // namespace

const char* cudaGetErrorString(cudaError_t error) {
  if (error == cudaErrorNoDevice) return "no CUDA-capable device is detected";
  return error == cudaErrorMemoryAllocation ? "out of memory" : "unspecified launch failure";
}

cudaError_t cudaGetLastError() { return cudaSuccess; }

cudaError_t cudaDriverGetVersion(int* version) {
  *version = static_cast<int>(setting("STAND_IN_DRIVER", CUDART_VERSION));
  return cudaSuccess;
}

cudaError_t cudaGetDeviceCount(int* count) {
  std::this_thread::sleep_for(std::chrono::milliseconds(setting("STAND_IN_START_MS", 0)));
  if (setting("STAND_IN_DRIVER", CUDART_VERSION) < CUDART_VERSION)
    return cudaErrorInsufficientDriver;
  *count = static_cast<int>(setting("STAND_IN_DEVICES", 1));
  return *count == 0 ? cudaErrorNoDevice : cudaSuccess;
}

cudaError_t cudaSetDevice(int device) {
  current_device = device;
  return fails(fault_for_call()) ? cudaErrorLaunchFailure : cudaSuccess;
}

cudaError_t cudaGetDeviceProperties(cudaDeviceProp* properties, int device) {
  *properties = {"stand-in",
                 {{static_cast<char>(device)}},
                 std::size_t{cost_model != nullptr ? 80U : 1U} << 30};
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
  *stream = new StandInStream{current_device, open_streams.at(current_device)++};
  insist((*stream)->number < 8, "there are more streams than the device has queues");
  return cudaSuccess;
}

cudaError_t cudaStreamDestroy(cudaStream_t stream) {
  --open_streams.at(stream->device);
  delete stream;
  return cudaSuccess;
}

cudaError_t cudaStreamSynchronize(cudaStream_t stream) {
  std::unique_lock lock(stream->mutex);
  const StandInEvent end{false, stream, stream->done + stream->queued.size(), stream->end};
  lock.unlock();
  return wait_for(end);
}

cudaError_t cudaEventCreateWithFlags(cudaEvent_t* event, unsigned flags) {
  if (fails(fault_for_call())) return cudaErrorLaunchFailure;
  *event = new StandInEvent{(flags & cudaEventDisableTiming) == 0};
  return cudaSuccess;
}

cudaError_t cudaEventDestroy(cudaEvent_t event) {
  delete event;
  return cudaSuccess;
}

cudaError_t cudaEventRecord(cudaEvent_t event, cudaStream_t stream) {
  const auto note_time = [timed = event->is_timed ? event : nullptr] {
    if (timed != nullptr) timed->time = std::chrono::steady_clock::now();
    return Cost{};
  };
  return enqueue(stream, fault_for_call(), note_time, event);
}

cudaError_t cudaEventSynchronize(cudaEvent_t event) { return wait_for(*event); }

cudaError_t cudaEventElapsedTime(float* milliseconds, cudaEvent_t start, cudaEvent_t end) {
  for (cudaEvent_t event : {start, end}) {
    insist(event->is_timed && event->stream->done >= event->after,
           "the time is asked of an event that is not timed, or not complete");
  }
  *milliseconds = std::chrono::duration<float, std::milli>(end->time - start->time).count();
  return fails(fault_for_call()) ? cudaErrorLaunchFailure : cudaSuccess;
}

cudaError_t cudaMemcpyAsync(void* to, const void* from, std::size_t bytes, cudaMemcpyKind kind,
                            cudaStream_t stream) {
  const bool download = kind == cudaMemcpyDeviceToHost;
  insist(allocations().holds(download ? to : from, bytes, kPinned),
         "a copy is not within pinned memory");
  insist(allocations().holds(download ? from : to, bytes, current_device),
         "a copy is not within device memory");
  const std::string fault = fault_for_call();
  if (!download) uploaded_bytes.at(current_device) += static_cast<long>(bytes);
  return enqueue(stream, fault, [=, flip = download && fault == "flip"] {
    std::memcpy(to, from, bytes);
    if (flip) *static_cast<unsigned char*>(to) ^= 1;
    return Cost{download ? Cost::Kind::download : Cost::Kind::upload, bytes};
  });
}

cudaError_t cudaMemsetAsync(void* to, int value, std::size_t bytes, cudaStream_t stream) {
  insist(allocations().holds(to, bytes, current_device), "a fill is not within device memory");
  return enqueue(stream, fault_for_call(), [=] {
    std::memset(to, value, bytes);
    return Cost{Cost::Kind::kernel, bytes};
  });
}

cudaError_t standInLaunch(const cudaLaunchConfig_t& config, std::function<void()> thread) {
  insist(config.gridDim.x != 0 && config.blockDim.x != 0 && config.blockDim.x <= 1024,
         "a launch has an illegal shape");
  // Run the threads in reverse, so that no kernel can depend on their order.
  return enqueue(config.stream, fault_for_call(), [config, thread = std::move(thread)] {
    Cost cost{Cost::Kind::kernel};
    blockDim = config.blockDim;
    for (blockIdx = config.gridDim; blockIdx.x-- != 0;) {
      for (threadIdx = blockDim; threadIdx.x-- != 0;) {
        standInLoadedBytes = 0;
        thread();
        cost.bytes += standInLoadedBytes;
        cost.thread_bytes_max = std::max(cost.thread_bytes_max, standInLoadedBytes);
      }
    }
    return cost;
  });
}
// NOLINTEND(readability-identifier-naming,concurrency-mt-unsafe)
