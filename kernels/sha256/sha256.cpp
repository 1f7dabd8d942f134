#include "kernels/sha256/sha256.h"

#include "kernels/openssl/openssl.h"
#include "kernels/sha256/lanes.h"
#include "kernels/sha256/rounds.h"

namespace dragon::kernels::sha256 {

constexpr ChainFormat kFormat{
    .initial_words = {initial_word(0), initial_word(1), initial_word(2), initial_word(3),
                      initial_word(4), initial_word(5), initial_word(6), initial_word(7)},
    .state_words = 8,
    .digest_words = 8,
    .big_endian = true,
    .single = {1, openssl::sha256_blocks},
};

constexpr ChainFormat kSha224Format{
    .initial_words = {0xc1059ed8, 0x367cd507, 0x3070dd17, 0xf70e5939, 0xffc00b31, 0x68581511,
                      0x64f98fa7, 0xbefa4fa4},
    .state_words = 8,
    .digest_words = 7,
    .big_endian = true,
    .single = kFormat.single,
};

std::vector<BlockKernel> candidate_kernels(SimdLevel level) {
  std::vector<BlockKernel> kernels{kFormat.single};
  if (has_sha256_instructions(level)) kernels.push_back(instruction_kernel());
  const BlockKernels vector = at_level(level, []<SimdLevel L>() { return lane_kernels<L>(); });
  kernels.insert(kernels.end(), std::begin(vector.widths), std::end(vector.widths));
  return kernels;
}

}  // namespace dragon::kernels::sha256

dragon::kernels::AlgorithmInfo dragon::kernels::describe_sha256() {
  return describe_chain<sha256::kFormat, sha256::candidate_kernels>(Algorithm::sha256, "sha256",
                                                                    "SHA256");
}

dragon::kernels::AlgorithmInfo dragon::kernels::describe_sha224() {
  return describe_chain<sha256::kSha224Format, sha256::candidate_kernels>(Algorithm::sha224,
                                                                          "sha224", "SHA224");
}
