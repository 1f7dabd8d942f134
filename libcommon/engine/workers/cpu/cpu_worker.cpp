#include "engine/workers/cpu/cpu_worker.h"

#include <algorithm>

#include "base/error.h"
#include "base/limits.h"
#include "base/thread.h"
#include "engine/workers/batch_builder.h"
#include "engine/workers/hashers.h"
#include "kernels/lanes/block_kernel.h"

namespace dragon {
namespace {

// What a thread reads before it hashes. With its working data, this stays in a level-2 cache.
constexpr size_t kReadBatchBytes = 256 * kKiB;
constexpr size_t kReadBatchBytesMax = 1 * kMiB;
// The least that is read for one SIMD lane at a time.
constexpr size_t kLaneSliceBytes = 16 * kKiB;
// About this much of the page cache is mapped by one thread at a time.
constexpr size_t kMappedBytes = 16 * kMiB;
// With more threads, nothing is mapped: each munmap() interrupts all the others to flush TLBs.
constexpr unsigned kMappingThreadsMax = 8;

// A slow hash kernel hides the memory latency of reading a mapping. One that is faster than main
// memory does better with a copy, unless the page cache has huge pages.
bool gains_from_mapping(const DigestSpec& spec) {
  return spec.is_content_defined() || !spec.info().outruns_memory;
}

// Short pieces of a single span fill all the SIMD lanes, if the batch holds a multiple of that many
// pieces. Longer pieces need a separate span for each lane.
BatchShape shape_for(const Recipe& recipe, const CpuSettings& settings) {
  BatchShape shape{.bytes = kReadBatchBytes};
  for (const DigestSpec& spec : recipe.specs) {
    const size_t lanes = spec.info().messages_wanted(settings.level);
    if (lanes == 1) continue;
    const u64 piece = spec.piece_bytes(0);
    const bool is_short = piece <= kReadBatchBytesMax / lanes;
    const size_t unit = lanes * (is_short ? piece : kLaneSliceBytes);
    shape.bytes = std::max(shape.bytes, divide_up(kReadBatchBytes, unit) * unit);
    if (!is_short)
      shape.breadth = std::max(shape.breadth, std::min(lanes, settings.open_files_max));
  }
  if (settings.threads <= kMappingThreadsMax &&
      std::ranges::any_of(recipe.specs, gains_from_mapping))
    shape.mapped_bytes = kMappedBytes / shape.breadth;
  return shape;
}

// Runs tasks until the queue is closed.
void process_queue(TaskQueue& queue, Storage& storage, const CpuSettings& settings,
                   const std::function<void(TaskResult)>& finished) {
  BatchBuilder builder(queue, storage,
                       [&](const Task& task) { return shape_for(*task.recipe, settings); });
  BatchBuilder::ReadBatch batch;
  Hashers hashers(settings.level);
  Buffer buffer;
  while (builder.admit()) {
    if (buffer.bytes().size() < 2 * builder.shape().bytes)
      buffer = Buffer(2 * builder.shape().bytes);
    builder.fill(batch, buffer.bytes());
    builder.cut(batch);
    const std::vector<DigestSpec>& specs = batch.recipe().specs;
    for (size_t i = 0; i < specs.size(); ++i) hashers.hash(specs[i].algorithm, batch.segments(i));
    for (TaskResult& result : builder.finalize(batch)) finished(std::move(result));
  }
}

class CpuWorker final : public Worker, public WorkerGroup {
 public:
  CpuWorker(const CpuSettings& settings, std::shared_ptr<Storage> storage,
            std::shared_ptr<WorkerEvents> events)
      : settings_(settings),
        storage_(std::move(storage)),
        events_(std::move(events)),
        queue_(settings.threads) {
    // The windows are large enough that each thread, and each SIMD lane, has its next task queued.
    const Abilities abilities{
        .algorithms = AlgorithmSet().set(),
        .library_state = true,
        .window = size_t{4} * settings.threads,
        .long_window = (kernels::kBlockKernelLanesMax + 8) * settings.threads};
    events_->post(event::Joined{this,
                                {.name = "cpu",
                                 .kind = WorkerKind::cpu,
                                 .abilities = abilities,
                                 .threads = settings.threads}});
    events_->post(event::SearchEnded{WorkerKind::cpu});
  }

  CpuWorker(const CpuWorker&) = delete;
  CpuWorker& operator=(const CpuWorker&) = delete;
  ~CpuWorker() override { queue_.close(); }

  // Threads start on demand, so that a small job does not pay for one on every core.
  void submit(TaskPtr task) override {
    queue_.push(std::move(task));
    if (threads_.size() == settings_.threads) return;
    try {
      threads_.push_back(start_thread([this] { run(); }));
    } catch (const SystemError&) {
      if (threads_.empty()) throw;
    }
  }

 private:
  void run() {
    name_this_thread("hash");
    try {
      process_queue(queue_, *storage_, settings_, [&](TaskResult result) {
        events_->post(event::Finished{this, std::move(result)});
      });
    } catch (const std::bad_alloc&) {
      give_up("out of memory");
    } catch (const std::exception& error) {
      give_up(error.what());
    }
  }

  void give_up(const std::string& cause) {
    queue_.close();
    events_->post(event::Lost{this, cause});
  }

  CpuSettings settings_;
  std::shared_ptr<Storage> storage_;
  std::shared_ptr<WorkerEvents> events_;

  TaskQueue queue_;
  std::vector<std::jthread> threads_;
};

}  // namespace

size_t lanes_for(const Recipe& recipe, const CpuSettings& settings) {
  return shape_for(recipe, settings).breadth;
}

TaskResult run_on_this_thread(const TaskPtr& task, kernels::SimdLevel level) {
  Storage storage(Root(), {});
  TaskQueue queue(1);
  queue.push(task);
  TaskResult answer;
  process_queue(queue, storage, {.level = level}, [&](TaskResult result) {
    answer = std::move(result);
    queue.close();
  });
  return answer;
}

std::unique_ptr<WorkerGroup> start_cpu(const CpuSettings& settings,
                                       std::shared_ptr<Storage> storage,
                                       std::shared_ptr<WorkerEvents> events) {
  return std::make_unique<CpuWorker>(settings, std::move(storage), std::move(events));
}

}  // namespace dragon
