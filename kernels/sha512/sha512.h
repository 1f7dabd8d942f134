// The kernels that SHA-512 chooses from, so that the tests can check every one of them.
#pragma once

#include "kernels/algorithm.h"
#include "kernels/lanes/chain_hasher.h"

namespace dragon::kernels::sha512 {

extern const ChainFormat kFormat;
std::vector<BlockKernel> candidate_kernels(SimdLevel level);

}  // namespace dragon::kernels::sha512
