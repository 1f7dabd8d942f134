// benchmark_gpus() for a build with CUDA.
#include <fmt/core.h>

#include <deque>
#include <mutex>

#include "base/error.h"
#include "base/random.h"
#include "base/thread.h"
#include "engine/workers/gpu/devices.h"
#include "engine/workers/gpu/gpu.h"
#include "engine/workers/gpu/self_test.h"

namespace dragon::gpu {
namespace {

namespace cuda = kernels::cuda;
using Stage = GpuBenchmark::Stage;

// Batches that are each uploaded and hashed on a thread of their own, as a DeviceWorker's are.
class BenchmarkBatches {
 public:
  BenchmarkBatches(int device, const BufferPlan& plan, const Recipe& recipe,
                   kernels::SimdLevel level)
      : device_(device), level_(level), source_(std::min(kSourceBytes, plan.batch_bytes)) {
    std::ranges::copy(random_bytes(source_.size()), source_.data());
    // A serial digest is given small files, the only ones that a GPU takes.
    const bool needs_small_files = std::ranges::any_of(recipe.specs, [](const DigestSpec& spec) {
      return spec.is_serial() && !spec.lists_chunks();
    });
    const size_t file_bytes = needs_small_files ? 16 * kKiB : source_.size();
    std::vector<SharedBytes> files;
    for (size_t at = 0; at + file_bytes <= source_.size(); at += file_bytes)
      files.push_back({nullptr, {source_.data() + at, file_bytes}});
    task_ = task_for(files, recipe);
    copies_ = plan.batch_bytes / source_.size();
    while (buffers_.size() < plan.streams)
      run_batch(Stage::copy, buffers_.emplace_back(plan, constants_));
  }

  u64 run(Stage stage, u64 bytes) {
    const u64 batch_bytes = copies_ * task_->bytes;
    const u64 batches = std::max<u64>(bytes / batch_bytes, 1);
    std::atomic<u64> next = 0;
    std::vector<std::future<void>> threads;
    for (DeviceBuffer& buffer : buffers_) {
      threads.push_back(start_async([&] {
        make_current(device_);
        while (next++ < batches) run_batch(stage, buffer);
      }));
    }
    for (std::future<void>& thread : threads) thread.get();
    return batches * batch_bytes;
  }

 private:
  // Copies of this size reach the bus's full rate.
  static constexpr u64 kSourceBytes = 16 * kMiB;

  void run_batch(Stage stage, DeviceBuffer& buffer) {
    const cuda::Event uploaded = cuda::make_event();
    std::list<PlacedTask> tasks;
    while (tasks.size() < copies_) {
      const size_t offset = tasks.emplace_back(task_, tasks.size() * source_.size()).offset;
      if (stage != Stage::kernel) buffer.upload({source_.data(), source_.size()}, offset, uploaded);
    }
    if (stage == Stage::copy)
      return cuda::check(cudaEventSynchronize(uploaded.get()), "copying to the device");
    BatchHasher(buffer, level_).hash(tasks);

    std::call_once(has_expected_, [&] {
      if (is_right(tasks.front(), level_)) expected_ = tasks.front().result.spans;
    });
    for (const PlacedTask& placed : tasks) {
      if (!std::ranges::equal(placed.result.spans, expected_, {}, &SpanResult::by_spec,
                              &SpanResult::by_spec))
        throw std::runtime_error("it returned a wrong digest");
    }
  }

  int device_;
  kernels::SimdLevel level_;
  DeviceConstants constants_;
  cuda::PinnedArray<u8> source_;
  std::deque<DeviceBuffer> buffers_;
  TaskPtr task_;
  size_t copies_;  // Of the task, in each batch.
  std::once_flag has_expected_;
  std::vector<SpanResult> expected_;
};

bool suits_a_gpu(const DigestSpec& spec) {
  const bool is_long = spec.is_serial() && spec.cut_mode != CutMode::whole &&
                       (spec.has_parts() || spec.piece_bytes(0) > kShortMessageBytesMax);
  return device_algorithms().test(static_cast<size_t>(spec.algorithm)) && !is_long;
}

}  // namespace
}  // namespace dragon::gpu

std::string dragon::benchmark_gpus(const GpuSettings& settings, const Recipe& recipe, Log& log,
                                   const std::function<void(const GpuBenchmark&)>& use) {
  const gpu::DeviceCount counted = gpu::count_devices();
  if (counted.count == 0) return counted.absence;
  const bool takes_recipe = std::ranges::all_of(recipe.specs, gpu::suits_a_gpu);
  const std::vector<int>& wanted = settings.device_ids;
  for (int device = 0; device < counted.count; ++device) {
    if (!wanted.empty() && std::ranges::count(wanted, device) == 0) continue;
    std::optional<gpu::BenchmarkBatches> batches;
    try {
      const cudaDeviceProp properties = gpu::properties_of(gpu::make_current(device));
      batches.emplace(device,
                      gpu::BufferPlan(settings, settings.pinned_bytes, properties.totalGlobalMem),
                      takes_recipe ? recipe : Recipe(), settings.level);
      use({device, gpu::name_of(device, properties), takes_recipe,
           [&](GpuBenchmark::Stage stage, u64 bytes) { return batches->run(stage, bytes); }});
    } catch (const std::runtime_error& error) {
      if (batches) throw WorkerError(fmt::format("gpu{}", device), error.what());
      log.message(fmt::format("gpu{}", device), error.what() + std::string("; it is not used"));
    }
  }
  return "none of the configured devices can be used";
}
