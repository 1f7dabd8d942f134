// BLAKE3 in any mode, for the algorithms that are built on it.
#pragma once

#include "kernels/algorithm.h"
#include "kernels/blake3/mode.h"

namespace dragon::kernels::blake3 {

// `mode` must outlive it.
std::unique_ptr<Hasher> make_hasher(SimdLevel level, const Mode& mode);

}  // namespace dragon::kernels::blake3
