#include "engine/workers/gpu/device_worker.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/text.h"
#include "base/thread.h"
#include "base/timeouts.h"
#include "engine/workers/gpu/devices.h"
#include "engine/workers/gpu/self_test.h"

namespace dragon::gpu {
namespace {

// A longer gap between two checks of a GPU means that this process was suspended.
constexpr std::chrono::seconds kGpuCheckGapMax{2};

namespace cuda = kernels::cuda;

// Enough to fill the batches even if each task is small.
constexpr size_t kTasksHeldMax = 1024;

WorkerInfo describe(int device, const GpuSettings& settings) {
  const cudaDeviceProp properties = properties_of(device);
  return {.name = name_of(device, properties),
          .kind = WorkerKind::gpu,
          .abilities = {.algorithms = settings.algorithms & device_algorithms(),
                        .window = kTasksHeldMax},
          .memory_bytes = properties.totalGlobalMem,
          .uuid = to_hex(as_bytes({properties.uuid.bytes, sizeof properties.uuid.bytes}))};
}

}  // namespace

DeviceWorker::DeviceWorker(int device, u64 pinned_bytes, const GpuSettings& settings,
                           Storage& storage, WorkerEvents& events)
    : device_(make_current(device)),
      settings_(settings),
      storage_(storage),
      events_(events),
      info_(describe(device, settings)),
      plan_(allocate(pinned_bytes)),
      queue_(plan_) {
  info_.pinned_bytes = plan_.pinned_bytes();
  info_.abilities.task_bytes_max = plan_.batch_bytes;
  // With one batch's worth more than fits, a batch that becomes free is filled at once.
  info_.abilities.window_bytes = (plan_.streams + 1) * plan_.batch_bytes;
}

DeviceWorker::~DeviceWorker() { queue_.close(); }

// Halves the buffers until they and the known-answer test fit in memory. The test also loads every
// kernel, so that CUDA has nothing to allocate later.
BufferPlan DeviceWorker::allocate(u64 pinned_bytes) {
  Reader reader(storage_);
  for (BufferPlan plan(settings_, pinned_bytes, info_.memory_bytes);;) {
    try {
      while (buffers_.size() < plan.streams) buffers_.emplace_back(plan, constants_);
      while (uploaders_.size() < plan.readers) uploaders_.emplace_back(plan.staging_bytes);
      if (const auto wrong = find_wrong_answer(uploaders_[0], buffers_[0], reader,
                                               info_.abilities.algorithms, settings_.level))
        throw std::runtime_error("it failed the known-answer test for " + *wrong);
      return plan;
    } catch (const cuda::CudaError& error) {
      if (!error.out_of_memory() || !plan.halve()) throw;
      buffers_.clear();
      uploaders_.clear();
    }
  }
}

void DeviceWorker::start(std::function<void()> work) {
  threads_.push_back(start_thread([this, work = std::move(work)] {
    try {
      make_current(device_);
      work();
    } catch (const std::exception& error) {
      give_up(error.what());
    }
  }));
}

// The threads start with the first task, since they must not report a failure before the worker has
// joined. One reader is enough, if no more can be started.
void DeviceWorker::submit(TaskPtr task) try {
  bytes_sent_ += task->bytes;
  queue_.push(std::move(task));
  if (!threads_.empty()) return;
  for (size_t batch = 0; batch < plan_.streams; ++batch)
    start([this, batch] { hash_batches(batch); });
  for (size_t i = 0; i < plan_.readers; ++i) start([this] { read_tasks(); });
} catch (const SystemError& error) {
  if (threads_.size() <= plan_.streams) give_up(error.what());
}

void DeviceWorker::read_tasks() {
  name_this_thread("gpu-read");
  ProcessorClock processor;
  Reader reader(storage_);
  while (const std::optional<BatchQueue::Read> read = queue_.take_read()) {
    const Uploader::Times times =
        uploaders_[read->uploader].upload(*read->placed, buffers_[read->batch], reader);
    reader.rest();
    read->placed->result.processor_time = processor.lap();
    queue_.finish_read(*read, times);
  }
}

void DeviceWorker::hash_batches(size_t batch) {
  name_this_thread("gpu-batch");
  ProcessorClock processor;
  BatchHasher hasher(buffers_[batch], settings_.level);
  for (std::list<PlacedTask> tasks; !(tasks = queue_.take_batch(batch)).empty();) {
    hasher.hash(tasks);
    const Seconds share = processor.lap() / tasks.size();
    std::vector<TaskResult> results;
    for (PlacedTask& placed : tasks)
      results.emplace_back(std::move(placed.result)).processor_time += share;
    // The tasks' data is released first, since a server's answer frees the memory reserved for it.
    tasks.clear();
    queue_.finish_batch(batch, buffers_[batch].take_times());
    for (TaskResult& result : results) events_.post(event::Finished{this, std::move(result)});
  }
}

void DeviceWorker::check_for_hang(Clock::time_point now) {
  // Time while the process was stopped, as by Ctrl-Z, does not count toward the timeout.
  if (now - std::exchange(last_check_, now) > kGpuCheckGapMax) awake_since_ = now;
  Clock::time_point oldest = Clock::time_point::max();
  for (const Uploader& uploader : uploaders_) oldest = std::min(oldest, uploader.wait().since());
  for (const DeviceBuffer& buffer : buffers_) oldest = std::min(oldest, buffer.wait().since());
  if (std::max(oldest, awake_since_) < now - timeouts().gpu_silence)
    give_up(fmt::format("it has not answered for {:g} s", Seconds(timeouts().gpu_silence).count()));
}

void DeviceWorker::give_up(const std::string& cause) {
  queue_.close();
  if (!lost_.exchange(true)) events_.post(event::Lost{this, cause});
}

}  // namespace dragon::gpu
