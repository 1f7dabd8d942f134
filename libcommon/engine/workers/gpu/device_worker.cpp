#include "engine/workers/gpu/device_worker.h"

#include <fmt/core.h>

#include <algorithm>
#include <bit>

#include "base/text.h"
#include "base/thread.h"
#include "base/timeouts.h"
#include "engine/workers/gpu/devices.h"
#include "engine/workers/gpu/self_test.h"
#include "engine/workers/gpu/slot.h"

namespace dragon::gpu {
namespace {

// A longer gap between two checks of a GPU means that this process was suspended.
constexpr std::chrono::seconds kGpuCheckGapMax{2};

namespace cuda = kernels::cuda;

WorkerInfo describe(int device, const GpuSettings& settings) {
  const cudaDeviceProp properties = properties_of(device);
  // Enough tasks, even small ones, to fill each reader's two slots and keep more queued.
  constexpr size_t kTasksForEachReader = 32;
  return {.name = name_of(device, properties),
          .kind = WorkerKind::gpu,
          .abilities = {.algorithms = settings.algorithms & device_algorithms(),
                        .window = kTasksForEachReader * settings.readers,
                        .window_bytes = 8 * kGpuSlotBytesMax * settings.readers},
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
  // Halved, since a slot's message and output arrays can add 50% to its size.
  prepare_ring(std::min(ring_bytes, info_.memory_bytes / 100 * settings.memory_percent_max / 2));
  for (const ReaderSlots& reader : readers_)
    info_.ring_bytes += reader.slots.size() * reader.slot_bytes;
}

DeviceWorker::~DeviceWorker() { queue_.close(); }

void DeviceWorker::submit(TaskPtr task) {
  bytes_sent_ += task->bytes;
  queue_.push(std::move(task));
  if (threads_.size() == readers_.size()) return;
  try {
    threads_.push_back(start_thread([this, &reader = readers_[threads_.size()]] { run(reader); }));
  } catch (const SystemError& error) {
    if (threads_.empty()) give_up(error.what());
  }
}

// Halves the slot size until both the ring and the known-answer test fit in memory.
void DeviceWorker::prepare_ring(u64 ring_bytes) {
  size_t slot_bytes = std::clamp<u64>(std::bit_floor(ring_bytes / 2 / settings_.readers),
                                      kGpuSlotBytesMin, kGpuSlotBytesMax);
  Hashers host(settings_.level);
  while (readers_.empty()) {
    try {
      while (readers_.size() < settings_.readers)
        readers_.emplace_back().allocate(slot_bytes, constants_);
      if (const auto wrong =
              find_wrong_answer(readers_[0].slots[0], info_.abilities.algorithms, host))
        throw std::runtime_error("it failed the known-answer test for " + *wrong);
    } catch (const cuda::CudaError& error) {
      if (!error.out_of_memory() || slot_bytes == kGpuSlotBytesMin) throw;
      readers_.clear();
      slot_bytes /= 2;
    }
  }
}

// If memory runs out in mid-run, the reader returns its tasks for a retry and halves its slots.
void DeviceWorker::run(ReaderSlots& reader) {
  try {
    make_current(device_);
    BatchBuilder builder(queue_, storage_, [&](const Task&) {
      return BatchShape{.bytes = reader.slot_bytes, .copies_inline_data = true};
    });
    for (size_t slot_bytes = reader.slot_bytes;; slot_bytes /= 2) {
      try {
        if (slot_bytes != reader.slot_bytes) reader.allocate(slot_bytes, constants_);
        return keep_device_busy(reader, builder);
      } catch (const cuda::CudaError& error) {
        if (!error.out_of_memory() || slot_bytes == kGpuSlotBytesMin) throw;
        for (const TaskId task : builder.abandon())
          events_.post(event::Failed{this, task, RetryReason::transient, error.what()});
      }
    }
  } catch (const std::exception& error) {
    give_up(error.what());
  }
}

void DeviceWorker::keep_device_busy(ReaderSlots& reader, BatchBuilder& builder) {
  reader.waiting_since = Clock::time_point::max();
  Hashers host(settings_.level);
  std::array<BatchBuilder::ReadBatch, 2> batches;
  bool other_in_flight = false;
  for (size_t current = 0; !queue_.closed(); current = 1 - current) {
    const bool has_work = builder.admit(!other_in_flight);
    if (has_work) builder.fill(batches[current], reader.slots[current].buffer());

    reader.waiting_since = Clock::now();
    if (has_work) {
      Slot& slot = reader.slots[current];
      BatchBuilder::ReadBatch& batch = batches[current];
      slot.upload(batch.buffer_bytes_used());
      builder.cut(batch,
                  [&](const DigestSpec& spec) { return slot.scan(static_cast<u32>(spec.bytes)); });
      for (size_t i = 0; i < batch.recipe().specs.size(); ++i) {
        slot.launch(i, batch.recipe().specs[i].algorithm, batch.segments(i));
      }
      slot.submit();
    }
    if (std::exchange(other_in_flight, has_work)) {
      Slot& slot = reader.slots[1 - current];
      BatchBuilder::ReadBatch& batch = batches[1 - current];
      slot.wait();
      for (size_t i = 0; i < batch.recipe().specs.size(); ++i) {
        slot.collect(i, batch.recipe().specs[i].algorithm, batch.segments(i), host);
      }
      for (TaskResult& result : builder.finalize(batch))
        events_.post(event::Finished{this, std::move(result)});
    }
    reader.waiting_since = Clock::time_point::max();
  }
}

void DeviceWorker::check_for_hang(Clock::time_point now) {
  // Time while the process was stopped, as by Ctrl-Z, does not count toward the timeout.
  if (now - std::exchange(last_check_, now) > kGpuCheckGapMax) awake_since_ = now;
  for (const ReaderSlots& reader : readers_) {
    if (std::max(reader.waiting_since.load(), awake_since_) < now - timeouts().gpu_silence) {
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
