#include "kernels/sha1/lanes.h"

#include "kernels/lanes/words.h"
#include "kernels/sha1/rounds.h"

namespace dragon::kernels::sha1 {
namespace {

void run(u32* const* states, const u8* const* inputs, size_t blocks) {
  Words<> state[8];
  load_transposed(state, states, 0);
  for (size_t block = 0; block < blocks; ++block) {
    Words<> m[16];
    load_block(m, inputs, block * 64);
    prefetch_lanes<kVectorLanes>(inputs, (block + 4) * 64);
    compress(state, m);
  }
  store_transposed(state, states);
}

}  // namespace

template <SimdLevel Level>
BlockKernels lane_kernels() {
  return {{{kVectorLanes, run}}};
}
template BlockKernels lane_kernels<kLevel>();

}  // namespace dragon::kernels::sha1
