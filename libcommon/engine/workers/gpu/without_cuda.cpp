// gpu.h for a build without CUDA.
#include "engine/workers/gpu/gpu.h"

namespace dragon {
namespace {

constexpr const char* kAbsence = "this build has no CUDA; build it again with nvcc on the PATH";

}  // namespace

// NOLINTBEGIN(performance-unnecessary-value-param): the real one keeps them
Abilities expected_gpu_abilities(const GpuSettings& /*settings*/) { return {}; }

std::unique_ptr<WorkerGroup> start_gpus(const GpuSettings& settings,
                                        std::shared_ptr<Storage> /*storage*/,
                                        std::shared_ptr<WorkerEvents> events) {
  for (const int device : settings.device_ids)
    events->post(event::Rejected{"gpu" + std::to_string(device), kAbsence});
  events->post(event::SearchEnded{WorkerKind::gpu, kAbsence});
  return nullptr;
}
// NOLINTEND(performance-unnecessary-value-param)

std::string benchmark_gpus(const GpuSettings& /*settings*/, const Recipe& /*recipe*/, Log& /*log*/,
                           const std::function<void(const GpuBenchmark&)>& /*use*/) {
  return kAbsence;
}

}  // namespace dragon
