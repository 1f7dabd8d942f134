// The known-answer test that a device must pass before it gets work.
#pragma once

#include <optional>
#include <string>

#include "engine/workers/gpu/slot.h"

namespace dragon::gpu {

// Runs fixed data through `slot` as real work would go, and compares with the CPU's kernels, which
// are held to the standards by the tests. Returns the name of the first thing that is wrong.
std::optional<std::string> find_wrong_answer(Slot& slot, const AlgorithmSet& algorithms,
                                             Hashers& host);

}  // namespace dragon::gpu
