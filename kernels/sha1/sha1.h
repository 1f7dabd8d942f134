// The kernels that SHA-1 chooses from, so that the tests can check every one of them.
#pragma once

#include "kernels/algorithm.h"
#include "kernels/lanes/chain_hasher.h"

namespace dragon::kernels::sha1 {

extern const ChainFormat kFormat;
std::vector<BlockKernel> candidate_kernels(SimdLevel level);

}  // namespace dragon::kernels::sha1
