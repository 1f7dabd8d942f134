#include "engine/workers/gpu/device_worker.h"

#include <fmt/core.h>

#include <algorithm>
#include <bit>

#include "base/text.h"
#include "base/thread.h"
#include "base/timeouts.h"
#include "engine/workers/gpu/devices.h"
#include "engine/workers/gpu/self_test.h"

namespace dragon::gpu {
namespace {

namespace cuda = kernels::cuda;

WorkerInfo describe(int device, const GpuSettings& settings) {
  const cudaDeviceProp properties = properties_of(device);
  // Each reader has two slots to fill, and as much again should be waiting, in tasks of any size.
  constexpr size_t kTasksForEachReader = 32;
  return {.name = name_of(device, properties),
          .kind = WorkerKind::gpu,
          .abilities = {.algorithms = settings.algorithms & device_algorithms(),
                        .window = kTasksForEachReader * settings.readers,
                        .window_bytes = 8 * limits::kGpuSlotBytesMax * settings.readers},
          .memory_bytes = properties.totalGlobalMem,
          .uuid = to_hex(as_bytes({properties.uuid.bytes, sizeof properties.uuid.bytes}))};
}

}  // namespace

DeviceWorker::DeviceWorker(int device, u64 ring_bytes, const GpuSettings& settings,
                           Storage& storage, WorkerEvents& events)
    : device_(make_current(device)),
      settings_(settings),
      storage_(storage),
      events_(events),
      info_(describe(device, settings)),
      queue_(settings.readers) {
  // A slot's lists of messages and outputs can take half as much again as its data.
  prepare_ring(std::min(ring_bytes, info_.memory_bytes / 100 * settings.memory_percent_max / 2));
  for (const Feed& feed : feeds_) info_.ring_bytes += feed.slots.size() * feed.slot_bytes;
}

DeviceWorker::~DeviceWorker() { queue_.close(); }

void DeviceWorker::submit(TaskPtr task) {
  bytes_sent_ += task->bytes;
  queue_.push(std::move(task));
  if (threads_.size() == feeds_.size()) return;
  try {
    threads_.push_back(start_thread([this, &feed = feeds_[threads_.size()]] { run(feed); }));
  } catch (const SystemError& error) {
    if (threads_.empty()) give_up(error.what());
  }
}

// A device that is short of memory gets smaller slots. The test needs some too.
void DeviceWorker::prepare_ring(u64 ring_bytes) {
  size_t slot_bytes = std::clamp<u64>(std::bit_floor(ring_bytes / 2 / settings_.readers),
                                      limits::kGpuSlotBytesMin, limits::kGpuSlotBytesMax);
  Hashers host(settings_.level);
  while (feeds_.empty()) {
    try {
      while (feeds_.size() < settings_.readers)
        feeds_.emplace_back().allocate(slot_bytes, constants_);
      if (const auto wrong =
              find_wrong_answer(feeds_[0].slots[0], info_.abilities.algorithms, host))
        throw std::runtime_error("it failed the known-answer test for " + *wrong);
    } catch (const cuda::CudaError& error) {
      if (!error.out_of_memory() || slot_bytes == limits::kGpuSlotBytesMin) throw;
      feeds_.clear();
      slot_bytes /= 2;
    }
  }
}

// If memory runs out in mid-run, the tasks in hand go back, to be tried again in smaller pieces.
void DeviceWorker::run(Feed& feed) {
  try {
    make_current(device_);
    Feeder feeder(queue_, storage_, [&](const Task&) {
      return RoundShape{.bytes = feed.slot_bytes, .copies_carried = true};
    });
    for (size_t slot_bytes = feed.slot_bytes;; slot_bytes /= 2) {
      try {
        if (slot_bytes != feed.slot_bytes) feed.allocate(slot_bytes, constants_);
        return keep_device_busy(feed, feeder);
      } catch (const cuda::CudaError& error) {
        if (!error.out_of_memory() || slot_bytes == limits::kGpuSlotBytesMin) throw;
        for (const TaskId task : feeder.abandon())
          events_.post(event::Failed{this, task, Setback::mishap, error.what()});
      }
    }
  } catch (const std::exception& error) {
    give_up(error.what());
  }
}

void DeviceWorker::keep_device_busy(Feed& feed, Feeder& feeder) {
  feed.waiting_since = Clock::time_point::max();
  Hashers host(settings_.level);
  std::array<Feeder::Round, 2> rounds;
  bool other_in_flight = false;
  for (size_t turn = 0; !queue_.closed(); turn = 1 - turn) {
    const bool has_work = feeder.admit(!other_in_flight);
    if (has_work) feeder.fill(rounds[turn], feed.slots[turn].buffer());

    feed.waiting_since = Clock::now();
    if (has_work) {
      Slot& slot = feed.slots[turn];
      Feeder::Round& round = rounds[turn];
      slot.upload(round.buffer_bytes_used());
      feeder.cut(round, [&](const Measure& measure) {
        return slot.scan(static_cast<u32>(measure.bytes));
      });
      for (size_t i = 0; i < round.recipe().measures.size(); ++i) {
        slot.launch(i, round.recipe().measures[i].algorithm, round.segments(i));
      }
      slot.submit();
    }
    if (std::exchange(other_in_flight, has_work)) {
      Slot& slot = feed.slots[1 - turn];
      Feeder::Round& round = rounds[1 - turn];
      slot.wait();
      for (size_t i = 0; i < round.recipe().measures.size(); ++i) {
        slot.collect(i, round.recipe().measures[i].algorithm, round.segments(i), host);
      }
      for (TaskResult& result : feeder.settle(round))
        events_.post(event::Finished{this, std::move(result)});
    }
    feed.waiting_since = Clock::time_point::max();
  }
}

void DeviceWorker::check_for_silence(Clock::time_point now) {
  // While the process was stopped, as by Ctrl-Z, no reader could have heard an answer.
  if (now - std::exchange(last_check_, now) > limits::kGpuCheckGapMax) awake_since_ = now;
  for (const Feed& feed : feeds_) {
    if (std::max(feed.waiting_since.load(), awake_since_) < now - timeouts().gpu_silence) {
      give_up(
          fmt::format("it has not answered for {:g} s", Seconds(timeouts().gpu_silence).count()));
    }
  }
}

void DeviceWorker::give_up(const std::string& cause) {
  queue_.close();
  if (!lost_.exchange(true)) events_.post(event::Lost{this, cause});
}

}  // namespace dragon::gpu
