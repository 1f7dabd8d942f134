// An H100 on PCIe 5 in a host with 16 cores, on the virtual clock. It exists to show stalls in the
// pipeline that feeds a GPU. dragon-performance(7) gives the source of each constant.
//
// When the process ends, it prints a line for each device that has had work: the rate of its
// uploads, and the share of the time in which the bus was busy.
#include "cost_model.h"

#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <iostream>
#include <map>
#include <mutex>
#include <utility>

#include "virtual_clock.h"

namespace stand_in {
namespace {

using namespace std::chrono_literals;
using Duration = Time::duration;

// Rates are in bytes per second.
constexpr double kBusRate = 55e9;
constexpr Duration kCopyGap = 2us;        // The bus is idle between two copies.
constexpr Duration kCallTime = 4us;       // Of a call into the driver, which takes one at a time.
constexpr Duration kLaunchLatency = 5us;  // Until a kernel or a download begins.
constexpr Duration kWakeLatency = 50us;   // Until a thread that slept on an event runs again.
constexpr double kDeviceRate = 500e9;     // Of all the kernels' threads together.
constexpr double kThreadRate = 30e6;      // Of one of them.
constexpr std::size_t kQueues = 8;
constexpr std::size_t kCores = 16;
constexpr double kReadRate = 10e9;   // Of one core, from the page cache.
constexpr double kResultRate = 1e9;  // Of one core, in going through what it has downloaded.

// The measurement runs from this many bytes to the last upload. Before that, the device has one
// task at a time, until the CPU has checked it.
constexpr std::size_t kStartBytes = 64 << 20;
// Smaller copies, such as lists of messages, take their time but do not count as useful.
constexpr std::size_t kDataBytesMin = 256 << 10;

Time now() { return std::chrono::steady_clock::now(); }

Duration time_for(std::size_t bytes, double rate) {
  return Duration(static_cast<Duration::rep>(static_cast<double>(bytes) / rate * 1e9));
}

// Uses a resource that serves one user at a time, and is busy until `free`. Returns the end.
Time occupy(Time& free, Time earliest, Duration length) {
  return free = std::max(free, earliest) + length;
}

class H100Model final : public CostModel {
 public:
  H100Model() {
    cost_model = this;
    virtual_clock::start();
  }
  H100Model(const H100Model&) = delete;
  H100Model& operator=(const H100Model&) = delete;

  ~H100Model() override {
    for (const auto& [number, device] : devices_) {
      if (device.uploaded <= kStartBytes) continue;
      const std::chrono::duration<double> seconds = device.end - device.start;
      const double rate = static_cast<double>(device.uploaded - kStartBytes) / seconds.count();
      std::cerr << "model: gpu" << number << " rate " << rate << " busy " << rate / kBusRate
                << "\n";
    }
  }

  Time enqueue(int number, std::size_t stream, const Cost& cost) override {
    std::unique_lock lock(mutex_);
    const Time called = occupy(driver_, now(), kCallTime);
    Device& device = devices_[number];
    Time& queue = device.queues.at(stream % kQueues);
    queue = std::max(queue, called);
    if (cost.kind == Cost::Kind::upload) {
      queue = occupy(device.bus, queue, kCopyGap + time_for(cost.bytes, kBusRate));
      if (cost.bytes >= kDataBytesMin) {
        (device.uploaded < kStartBytes ? device.start : device.end) = queue;
        device.uploaded += cost.bytes;
      }
    } else if (cost.kind == Cost::Kind::kernel) {
      queue += kLaunchLatency;
      queue = std::max(queue + time_for(cost.thread_bytes_max, kThreadRate),
                       occupy(device.processors, queue, time_for(cost.bytes, kDeviceRate)));
    } else if (cost.kind == Cost::Kind::download) {
      queue += kLaunchLatency + time_for(cost.bytes, kBusRate);
      downloaded += cost.bytes;
    }
    const Time end = queue;
    lock.unlock();
    virtual_clock::sleep_until(called);
    return end;
  }

  void wait_until(Time time) override {
    if (time > now()) virtual_clock::sleep_until(time + kWakeLatency);
    compute(time_for(std::exchange(downloaded, 0), kResultRate));
  }

  void compute(Duration length) {
    if (length == 0s) return;
    std::unique_lock lock(mutex_);
    const Time end = occupy(*std::ranges::min_element(cores_), now(), length);
    lock.unlock();
    virtual_clock::sleep_until(end);
  }

 private:
  // Each time says until when something is busy.
  struct Device {
    std::array<Time, kQueues> queues{};
    Time bus;
    Time processors;
    std::size_t uploaded = 0;
    Time start;  // These two are of the measurement.
    Time end;
  };

  static inline thread_local std::size_t downloaded = 0;  // Since this thread's last wait.

  std::mutex mutex_;
  Time driver_;
  std::array<Time, kCores> cores_{};
  std::map<int, Device> devices_;
};

H100Model model;

}  // namespace
}  // namespace stand_in

// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name): glibc's are reserved names
extern "C" ssize_t preadv2(int file, const iovec* parts, int count, off_t offset, int flags) {
  const ssize_t bytes = ::syscall(SYS_preadv2, file, parts, count, offset, 0, flags);
  if (bytes > 0) stand_in::model.compute(stand_in::time_for(bytes, stand_in::kReadRate));
  return bytes;
}
