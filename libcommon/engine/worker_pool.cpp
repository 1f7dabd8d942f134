#include "engine/worker_pool.h"

#include <algorithm>

#include "base/error.h"
#include "base/machine.h"
#include "engine/memory_plan.h"
#include "engine/workers/gpu/gpu.h"
#include "net/loop.h"

namespace dragon {
namespace {

// For the standard streams, the output, the walk and temporary files.
constexpr size_t kDescriptorsReserved = 16;
// A thread that reads needs a directory, one more while it descends, and a file.
constexpr size_t kDescriptorsPerReaderMin = 3;

}  // namespace

WorkerPool::WorkerPool(const WorkerSettings& settings, const AlgorithmSet& algorithms,
                       std::shared_ptr<Storage> storage, std::shared_ptr<WorkerEvents> events)
    : storage_(std::move(storage)), events_(std::move(events)) {
  if (settings.use.contains(WorkerKind::remote) && !settings.has_servers())
    throw WorkerError("--use remote", "no server is configured; name one with --remote");

  // A low descriptor limit reduces the threads and SIMD lanes in use, rather than causing errors.
  size_t descriptors =
      settings.descriptors_max - std::min(settings.descriptors_max, kDescriptorsReserved);
  descriptors -= descriptors / 8 * 3;  // For the Loader and the walk.
  if (settings.has_servers()) descriptors /= 2;
  const size_t readers_max = std::max<size_t>(1, descriptors / kDescriptorsPerReaderMin);
  cpu_ = {.threads = static_cast<unsigned>(std::min<size_t>(settings.threads, readers_max)),
          .level = settings.level};
  cpu_.open_files_max = std::max<size_t>(1, descriptors / cpu_.threads / 2);
  workers_.push_back(start_cpu(cpu_, storage_, events_));

  if (settings.has_servers()) {
    // LZ4 is slower than any digest, so it may use only the processors that are not hashing.
    const unsigned processors = usable_processors();
    const unsigned spare = settings.allows(WorkerKind::cpu)
                               ? processors - std::min(processors, cpu_.threads)
                               : std::max(2U, cpu_.threads) - 1;
    const size_t loops =
        std::clamp<size_t>(descriptors / 2 / net::kDescriptorsPerLoop, 1, cpu_.threads);
    workers_.push_back(
        start_remotes(settings.servers, settings.discovery,
                      {cpu_.threads, spare, loops, MemoryPlan(settings.memory_bytes).unsent_bytes},
                      storage_, events_));
  }

  // The NVIDIA driver alone keeps dozens of descriptors open.
  constexpr size_t kDescriptorsForGpus = 256;
  const bool asked_for = settings.use.contains(WorkerKind::gpu);
  if (asked_for ||
      (settings.use.empty() && settings.gpus.enabled && descriptors >= kDescriptorsForGpus)) {
    gpus_to_start_ = settings.gpu_settings(algorithms);
    gpus_to_start_->readers_max = cpu_.threads;
  }
  if (asked_for || !settings.gpus.device_ids.empty()) start_gpus_once();
}

void WorkerPool::start_gpus_once() {
  if (!gpus_to_start_) return;
  events_->post(event::SearchBegan{WorkerKind::gpu});
  workers_.push_back(start_gpus(*std::exchange(gpus_to_start_, {}), storage_, events_));
}

}  // namespace dragon
