// The compression function of MD5 or SHA-256, run on several messages in lockstep.
#pragma once

#include "kernels/word.h"

namespace dragon::kernels {

constexpr size_t kBlockKernelLanesMax = 48;

struct BlockKernel {
  size_t lanes;
  // Advances states[i] by `blocks` blocks of 64 bytes from inputs[i], for each lane i.
  void (*run)(u32* const* states, const u8* const* inputs, size_t blocks);
};

// The vector kernels of one level, narrowest first. An entry without lanes is unused.
struct BlockKernels {
  BlockKernel widths[3];
};

}  // namespace dragon::kernels
