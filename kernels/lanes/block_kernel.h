// The compression function of MD5 or a SHA, run on several messages in lockstep.
#pragma once

#include "kernels/word.h"

namespace dragon::kernels {

constexpr size_t kBlockKernelLanesMax = 48;

struct BlockKernel {
  size_t lanes;
  // Advances states[i] by `blocks` blocks from inputs[i], for each lane i. A state is the `words`
  // of a ChainState.
  void (*run)(u32* const* states, const u8* const* inputs, size_t blocks);
};

// The vector kernels of one level, narrowest first. An entry without lanes is unused.
struct BlockKernels {
  BlockKernel widths[3];
};

}  // namespace dragon::kernels
