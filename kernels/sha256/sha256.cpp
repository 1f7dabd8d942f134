#include "kernels/sha256/sha256.h"

#include "kernels/openssl/openssl.h"
#include "kernels/sha256/lanes.h"
#include "kernels/sha256/rounds.h"

namespace dragon::kernels::sha256 {

constexpr ChainFormat kFormat{
    .initial_words = {initial_word(0), initial_word(1), initial_word(2), initial_word(3),
                      initial_word(4), initial_word(5), initial_word(6), initial_word(7)},
    .digest_words = 8,
    .big_endian = true,
    .single = {1, openssl::sha256_blocks},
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
