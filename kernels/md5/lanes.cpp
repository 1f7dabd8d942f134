#include "kernels/md5/lanes.h"

#include "kernels/lanes/words.h"
#include "kernels/md5/rounds.h"

namespace dragon::kernels::md5 {
namespace {

// One vector leaves most of the processor idle, since every step waits for the one before.
template <size_t Ways>
void run(u32* const* states, const u8* const* inputs, size_t blocks) {
  Words<Ways> state[4];
  load_transposed(state, states, 0);
  for (size_t block = 0; block < blocks; ++block) {
    Words<Ways> m[16];
    load_block(m, inputs, block * 64);
    prefetch_lanes<Ways * kVectorLanes>(inputs, (block + 4) * 64);
    compress(state, m);
  }
  store_transposed(state, states);
}

}  // namespace

template <SimdLevel Level>
BlockKernels lane_kernels() {
  return {{{kVectorLanes, run<1>}, {2 * kVectorLanes, run<2>}, {3 * kVectorLanes, run<3>}}};
}
template BlockKernels lane_kernels<kLevel>();

}  // namespace dragon::kernels::md5
