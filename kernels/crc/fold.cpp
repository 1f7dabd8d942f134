#include "kernels/crc/fold.h"

#if defined(__x86_64__)
#include <immintrin.h>
#else
#include <arm_neon.h>
#endif

#include <cstring>

namespace dragon::kernels::crc {
namespace {

using Pair = u64 __attribute__((vector_size(16)));

DRAGON_INLINE Pair move_forward(Pair value, const u64 (&by)[2]) {
#if defined(__x86_64__)
  const auto a = reinterpret_cast<__m128i>(value);
  const auto b = reinterpret_cast<__m128i>(Pair{by[0], by[1]});
  return reinterpret_cast<Pair>(_mm_clmulepi64_si128(a, b, 0x00) ^
                                _mm_clmulepi64_si128(a, b, 0x11));
#else
  const poly64x2_t a = vreinterpretq_p64_u64(value);
  const poly64x2_t b = vreinterpretq_p64_u64(Pair{by[0], by[1]});
  return vreinterpretq_u64_p128(vmull_p64(vgetq_lane_p64(a, 0), vgetq_lane_p64(b, 0))) ^
         vreinterpretq_u64_p128(vmull_high_p64(a, b));
#endif
}

#if defined(__VPCLMULQDQ__)
using Register = u64 __attribute__((vector_size(32)));

DRAGON_INLINE Register move_forward(Register value, const u64 (&by)[2]) {
  const auto a = reinterpret_cast<__m256i>(value);
  const auto b = reinterpret_cast<__m256i>(Register{by[0], by[1], by[0], by[1]});
  return reinterpret_cast<Register>(_mm256_clmulepi64_epi128(a, b, 0x00) ^
                                    _mm256_clmulepi64_epi128(a, b, 0x11));
}
#else
using Register = Pair;
#endif

DRAGON_INLINE Register load(const u8* input) {
  Register value;
  std::memcpy(&value, input, sizeof value);
  return value;
}

}  // namespace

template <size_t RegisterBits>
void fold(const FoldConstants& constants, u64 remainder, const u8* input, size_t strides,
          u64 (&folded)[2]) {
  constexpr size_t kRegisters = kFoldStrideBytes / sizeof(Register);
  Register streams[kRegisters];
  DRAGON_UNROLL
  for (size_t i = 0; i < kRegisters; ++i) streams[i] = load(input + i * sizeof(Register));
  streams[0] ^= Register{remainder};

  // In a `while`, GCC 12 would not unroll the inner loop, and would keep the streams in memory.
  for (size_t stride = 1; stride < strides; ++stride) {
    input += kFoldStrideBytes;
    DRAGON_UNROLL
    for (size_t i = 0; i < kRegisters; ++i) {
      streams[i] =
          move_forward(streams[i], constants.by_stride) ^ load(input + i * sizeof(Register));
    }
  }

  Pair sum{};
  DRAGON_UNROLL
  for (size_t word = 0; word < kFoldStrideBytes / sizeof(u64); word += 2) {
    constexpr size_t kWords = sizeof(Register) / sizeof(u64);
    const Register stream = streams[word / kWords];
    sum = move_forward(sum, constants.by_16_bytes) ^
          Pair { stream[word % kWords], stream[word % kWords + 1] };
  }
  std::memcpy(folded, &sum, sizeof sum);
}
template void fold<8 * sizeof(Register)>(const FoldConstants&, u64, const u8*, size_t, u64 (&)[2]);

}  // namespace dragon::kernels::crc
