#include "kernels/md5/md5.h"

#include "kernels/md5/lanes.h"
#include "kernels/md5/rounds.h"
#include "kernels/openssl/openssl.h"

namespace dragon::kernels::md5 {

constexpr ChainFormat kFormat{
    .initial_words = {initial_word(0), initial_word(1), initial_word(2), initial_word(3)},
    .state_words = 4,
    .digest_words = 4,
    .big_endian = false,
    .single = {1, openssl::md5_blocks},
};

std::vector<BlockKernel> candidate_kernels(SimdLevel level) {
  return single_and_lane_kernels(kFormat.single, level,
                                 []<SimdLevel L>() { return lane_kernels<L>(); });
}

}  // namespace dragon::kernels::md5

dragon::kernels::AlgorithmInfo dragon::kernels::describe_md5() {
  return describe_chain<md5::kFormat, md5::candidate_kernels>(Algorithm::md5, "md5", "MD5");
}
