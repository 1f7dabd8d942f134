// The known-answer test that a device must pass before it gets work.
#pragma once

#include <optional>
#include <string>

#include "engine/workers/gpu/slot.h"

namespace dragon::gpu {

// Runs fixed data through `slot` like real work, and compares the results with the CPU's kernels.
// Returns the name of the first algorithm that differs, or nullopt if all agree.
std::optional<std::string> find_wrong_answer(Slot& slot, const AlgorithmSet& algorithms,
                                             Hashers& host);

}  // namespace dragon::gpu
