#include "kernels/sha1/sha1.h"

#include "kernels/openssl/openssl.h"
#include "kernels/sha1/lanes.h"

namespace dragon::kernels::sha1 {

constexpr ChainFormat kFormat{
    .initial_words = {0x67452301, 0xefcdab89, 0x98badcfe, 0x10325476, 0xc3d2e1f0},
    .state_words = 5,
    .digest_words = 5,
    .big_endian = true,
    .single = {1, openssl::sha1_blocks},
};

std::vector<BlockKernel> candidate_kernels(SimdLevel level) {
  return single_and_lane_kernels(kFormat.single, level,
                                 []<SimdLevel L>() { return lane_kernels<L>(); });
}

}  // namespace dragon::kernels::sha1

dragon::kernels::AlgorithmInfo dragon::kernels::describe_sha1() {
  return describe_chain<sha1::kFormat, sha1::candidate_kernels>(Algorithm::sha1, "sha1", "SHA1");
}
