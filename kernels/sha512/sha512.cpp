#include "kernels/sha512/sha512.h"

#include <bit>

#include "kernels/openssl/openssl.h"
#include "kernels/sha512/lanes.h"

namespace dragon::kernels::sha512 {
namespace {

constexpr ChainFormat format_with(const std::array<u64, 8>& initial_words, size_t digest_words) {
  return {.initial_words = std::bit_cast<ChainState::Words>(initial_words),
          .state_words = 16,
          .digest_words = digest_words,
          .block_bytes = 128,
          .big_endian = true,
          .single = {1, openssl::sha512_blocks}};
}

}  // namespace

// The first 64 fractional bits of the square roots of the first eight primes, and of the next
// eight.
constexpr ChainFormat kFormat =
    format_with({0x6a09e667f3bcc908, 0xbb67ae8584caa73b, 0x3c6ef372fe94f82b, 0xa54ff53a5f1d36f1,
                 0x510e527fade682d1, 0x9b05688c2b3e6c1f, 0x1f83d9abfb41bd6b, 0x5be0cd19137e2179},
                16);
constexpr ChainFormat kSha384Format =
    format_with({0xcbbb9d5dc1059ed8, 0x629a292a367cd507, 0x9159015a3070dd17, 0x152fecd8f70e5939,
                 0x67332667ffc00b31, 0x8eb44a8768581511, 0xdb0c2e0d64f98fa7, 0x47b5481dbefa4fa4},
                12);

std::vector<BlockKernel> candidate_kernels(SimdLevel level) {
  return single_and_lane_kernels(kFormat.single, level,
                                 []<SimdLevel L>() { return lane_kernels<L>(); });
}

}  // namespace dragon::kernels::sha512

namespace dragon::kernels {

AlgorithmInfo describe_sha512() {
  return describe_chain<sha512::kFormat, sha512::candidate_kernels>(Algorithm::sha512, "sha512",
                                                                    "SHA512");
}

AlgorithmInfo describe_sha384() {
  return describe_chain<sha512::kSha384Format, sha512::candidate_kernels>(Algorithm::sha384,
                                                                          "sha384", "SHA384");
}

}  // namespace dragon::kernels
