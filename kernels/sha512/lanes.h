// SHA-512 of several messages at once.
#pragma once

#include "kernels/lanes/block_kernel.h"
#include "kernels/lanes/simd_level.h"

namespace dragon::kernels::sha512 {

template <SimdLevel Level>
BlockKernels lane_kernels();

}  // namespace dragon::kernels::sha512
