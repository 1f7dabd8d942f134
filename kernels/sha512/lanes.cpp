#include "kernels/sha512/lanes.h"

#include "kernels/lanes/long_words.h"
#include "kernels/sha512/rounds.h"

namespace dragon::kernels::sha512 {
namespace {

void run(u32* const* states, const u8* const* inputs, size_t blocks) {
  LongWords state[8];
  load_transposed(state, states, 0);
  for (size_t block = 0; block < blocks; ++block) {
    LongWords m[16];
    load_transposed(m, inputs, block * 128);
    prefetch_lanes<LongWords::kLanes>(inputs, (block + 2) * 128);
    prefetch_lanes<LongWords::kLanes>(inputs, (block + 2) * 128 + 64);
    compress(state, m);
  }
  store_transposed(state, states);
}

}  // namespace

template <SimdLevel Level>
BlockKernels lane_kernels() {
  return {{{LongWords::kLanes, run}}};
}
template BlockKernels lane_kernels<kLevel>();

}  // namespace dragon::kernels::sha512
