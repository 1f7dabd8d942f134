// gpu.h for a build with CUDA. Any call into the driver may hang, so the supervisor thread, which
// enforces the timeouts, makes none. Another thread counts the devices, and each device has a
// thread that creates its DeviceWorker, checks it for hangs, and destroys it.
#include <fmt/core.h>

#include <algorithm>
#include <condition_variable>

#include "base/thread.h"
#include "base/timeouts.h"
#include "engine/workers/gpu/device_worker.h"
#include "engine/workers/gpu/devices.h"
#include "engine/workers/gpu/gpu.h"

namespace dragon {
namespace {

// Shared by the GpuGroup and its threads, which may outlive the group.
class DeviceSupervisor {
 public:
  DeviceSupervisor(GpuSettings settings, std::shared_ptr<Storage> storage,
                   std::shared_ptr<WorkerEvents> events)
      : settings_(std::move(settings)), storage_(std::move(storage)), events_(std::move(events)) {}

  void run() {
    const gpu::DeviceCount counted = count_in_time();
    const int count = counted.count;
    std::vector<int> present;
    for (int device = 0; settings_.device_ids.empty() && device < count; ++device)
      present.push_back(device);
    for (const int device : settings_.device_ids) {
      if (device < count) {
        present.push_back(device);
      } else {
        reject(device, count == 0 ? counted.absence : "there is no such device");
      }
    }
    const std::string verdict = !present.empty() ? supervise(present)
                                : count == 0     ? counted.absence
                                                 : "none of the configured devices is there";
    // Configured devices have each had their warning.
    events_->post(event::SearchEnded{WorkerKind::gpu, verdict,
                                     counted.is_driver_faulty && settings_.device_ids.empty()});
    device_threads_.clear();
    update([&] { ended_ = true; });
  }

  // Returns whether run() has ended, or is about to.
  bool stop() {
    update([&] { stopping_ = true; });
    std::unique_lock lock(mutex_);
    // A device that is starting or lost may take any time, and is not waited for.
    const bool all_well = !devices_.empty() && count(State::starting) + count(State::lost) == 0;
    return changed_.wait_for(lock, all_well ? timeouts().gpu_stop : Clock::duration(kShortWait),
                             [&] { return ended_; });
  }

 private:
  enum class State { starting, working, lost, gone };

  static constexpr std::chrono::milliseconds kShortWait{5};

  template <class Change>
  void update(Change change) {
    const std::lock_guard lock(mutex_);
    change();
    changed_.notify_all();
  }

  std::ptrdiff_t count(State state) const {
    return std::count(devices_.begin(), devices_.end(), state);
  }

  void reject(int device, std::string cause) {
    events_->post(event::Rejected{fmt::format("gpu{}", device), std::move(cause)});
  }

  // Counts the devices, with a timeout. This first CUDA call initializes the driver.
  gpu::DeviceCount count_in_time() {
    try {
      device_threads_.push_back(start_thread([this] {
        gpu::DeviceCount counted = gpu::count_devices();
        update([&] { counted_ = std::move(counted); });
      }));
    } catch (const SystemError& error) {
      return {0, error.what()};
    }
    std::unique_lock lock(mutex_);
    changed_.wait_for(lock, timeouts().gpu_start, [&] { return counted_.has_value(); });
    return counted_.value_or(gpu::DeviceCount{0, "the NVIDIA driver does not answer", true});
  }

  // Starts the devices and waits for them. Returns the reason to show if none has joined.
  std::string supervise(const std::vector<int>& present) {
    update([&] { devices_.assign(present.size(), State::starting); });
    for (size_t i = 0; i < present.size(); ++i) {
      try {
        device_threads_.push_back(
            start_thread([this, i, device = present[i]] { run_device(device, devices_[i]); }));
      } catch (const SystemError& error) {
        reject(present[i], error.what());
        update([&] { devices_[i] = State::gone; });
      }
    }

    std::unique_lock lock(mutex_);
    const auto all_started = [&] { return stopping_ || count(State::starting) == 0; };
    const bool in_time = changed_.wait_for(
        lock, timeouts().gpu_start, [&] { return all_started() || count(State::working) != 0; });
    changed_.wait_for(lock, in_time ? timeouts().other_gpus : std::chrono::seconds(0), all_started);
    return in_time ? "no device is fit for use" : "no device finished starting";
  }

  void run_device(int device, State& state) {
    try {
      gpu::DeviceWorker worker(device, settings_.pinned_bytes / devices_.size(), settings_,
                               *storage_, *events_);
      events_->post(event::Joined{&worker, worker.info()});
      update([&] { state = State::working; });
      std::unique_lock lock(mutex_);
      while (!changed_.wait_for(lock, kTick, [&] { return stopping_; })) {
        worker.check_for_hang(Clock::now());
        if (worker.is_lost()) state = State::lost;
      }
    } catch (const std::exception& error) {
      reject(device, error.what());
    }
    update([&] { state = State::gone; });
  }

  GpuSettings settings_;
  std::shared_ptr<Storage> storage_;
  std::shared_ptr<WorkerEvents> events_;
  std::mutex mutex_;
  std::condition_variable changed_;
  std::optional<gpu::DeviceCount> counted_;
  std::vector<State> devices_;
  bool stopping_ = false;
  bool ended_ = false;
  std::vector<std::jthread> device_threads_;
};

class GpuGroup final : public WorkerGroup {
 public:
  explicit GpuGroup(std::shared_ptr<DeviceSupervisor> supervisor)
      : supervisor_(std::move(supervisor)),
        thread_(start_thread([supervisor = supervisor_] { supervisor->run(); })) {}
  GpuGroup(const GpuGroup&) = delete;
  GpuGroup& operator=(const GpuGroup&) = delete;

  ~GpuGroup() override {
    if (supervisor_->stop()) return;
    // A call into the driver cannot be interrupted.
    abandon_thread(thread_);
  }

 private:
  std::shared_ptr<DeviceSupervisor> supervisor_;
  std::jthread thread_;
};

}  // namespace

Abilities expected_gpu_abilities(const GpuSettings& settings) {
  return {
      .algorithms = settings.algorithms & gpu::device_algorithms(),
      .task_bytes_max = gpu::BufferPlan(settings, settings.pinned_bytes, kUnlimited).batch_bytes};
}

std::unique_ptr<WorkerGroup> start_gpus(const GpuSettings& settings,
                                        std::shared_ptr<Storage> storage,
                                        std::shared_ptr<WorkerEvents> events) {
  return std::make_unique<GpuGroup>(
      std::make_shared<DeviceSupervisor>(settings, std::move(storage), std::move(events)));
}

}  // namespace dragon
