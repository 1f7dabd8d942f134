// The known-answer test that a GPU must pass before it is given work.
#pragma once

#include "engine/workers/gpu/uploader.h"

namespace dragon::gpu {

// Runs each of `algorithms` and FastCDC. Returns the name of the first that differs from the CPU.
std::optional<std::string> find_wrong_answer(Uploader& uploader, DeviceBuffer& buffer,
                                             Reader& reader, const AlgorithmSet& algorithms,
                                             kernels::SimdLevel level);

// A task with each of `files` as one inline span.
TaskPtr task_for(const std::vector<SharedBytes>& files, Recipe recipe);
// Whether the CPU gets the same result for a task that task_for() has made.
bool is_right(const PlacedTask& placed, kernels::SimdLevel level);

}  // namespace dragon::gpu
