#include "tools/serve/gpu_sensors.h"

#include <dlfcn.h>

#include <algorithm>
#include <condition_variable>
#include <mutex>

#include "base/thread.h"
#include "base/units.h"

namespace dragon::serve {
namespace {

using namespace std::chrono_literals;

constexpr auto kInterval = 1s;
constexpr auto kStale = 5s;

// As in nvml.h, which a toolkit may lack. Each function returns 0 for success.
using NvmlDevice = struct NvmlDeviceHandle*;
struct NvmlUtilization {
  unsigned gpu;
  unsigned memory;
};
struct NvmlMemory {
  unsigned long long total;
  unsigned long long free;
  unsigned long long used;
};
constexpr int kTemperatureOfGpu = 0;
struct NvmlTemperature {
  unsigned version = sizeof(NvmlTemperature) | 1U << 24;
  int sensor = kTemperatureOfGpu;
  int celsius = 0;
};

// The library stays loaded, and initialised, until the process ends.
template <class... Arguments>
bool call_nvml(const char* name, Arguments... arguments) {
  static void* const library = ::dlopen("libnvidia-ml.so.1", RTLD_NOW);
  void* const function = library != nullptr ? ::dlsym(library, name) : nullptr;
  return function != nullptr &&
         reinterpret_cast<int (*)(Arguments...)>(function)(arguments...) == 0;
}

NvmlDevice find_device(std::string uuid) {
  for (const size_t dash : {20, 16, 12, 8}) uuid.insert(std::min(dash, uuid.size()), "-");
  NvmlDevice device = nullptr;
  const auto find_as = [&](const std::string& prefix) {
    return call_nvml("nvmlDeviceGetHandleByUUID", (prefix + uuid).c_str(), &device);
  };
  return call_nvml("nvmlInit_v2") && (find_as("GPU-") || find_as("MIG-")) ? device : nullptr;
}

GpuSensors::SensorValues read(NvmlDevice device) {
  const auto narrow = [](unsigned value) { return static_cast<u8>(std::min(value, 254U)); };
  GpuSensors::SensorValues values;
  // The second call is deprecated, but older drivers have only that one.
  if (NvmlTemperature reading; call_nvml("nvmlDeviceGetTemperatureV", device, &reading)) {
    values.celsius = narrow(std::max(reading.celsius, 0));
  } else if (unsigned celsius = 0;
             call_nvml("nvmlDeviceGetTemperature", device, kTemperatureOfGpu, &celsius)) {
    values.celsius = narrow(celsius);
  }
  if (NvmlUtilization rates{}; call_nvml("nvmlDeviceGetUtilizationRates", device, &rates))
    values.utilisation_percent = narrow(rates.gpu);
  if (NvmlMemory memory{}; call_nvml("nvmlDeviceGetMemoryInfo", device, &memory))
    values.memory_bytes_used = memory.used;
  return values;
}

}  // namespace

struct GpuSensors::Shared {
  void watch(const std::string& uuid) {
    NvmlDevice device = find_device(uuid);
    for (bool keep_polling = device != nullptr; keep_polling;) {
      const SensorValues fresh = read(device);
      std::unique_lock lock(mutex);
      values = fresh;
      taken = Clock::now();
      keep_polling = !stopped.wait_for(lock, kInterval, [&] { return is_stopping; });
    }
  }

  std::mutex mutex;
  std::condition_variable stopped;
  bool is_stopping = false;
  SensorValues values;
  Clock::time_point taken;
};

GpuSensors::GpuSensors(const std::string& uuid) : shared_(std::make_shared<Shared>()) {
  try {
    std::packaged_task<void()> watch([shared = shared_, uuid] { shared->watch(uuid); });
    ended_ = watch.get_future();
    start_thread(std::move(watch)).detach();
  } catch (const SystemError&) {
    // The server works without sensor values.
  }
}

// The library's exit handlers should not run while the thread is inside it.
GpuSensors::~GpuSensors() {
  std::unique_lock lock(shared_->mutex);
  shared_->is_stopping = true;
  lock.unlock();
  shared_->stopped.notify_one();
  ended_.wait_for(kInterval);
}

GpuSensors::SensorValues GpuSensors::latest() const {
  const std::lock_guard lock(shared_->mutex);
  return Clock::now() - shared_->taken < kStale ? shared_->values : SensorValues{};
}

}  // namespace dragon::serve
