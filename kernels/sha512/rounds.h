// The SHA-512 compression function (FIPS 180-4) over any type of 64-bit word.
#pragma once

#include "kernels/word.h"

namespace dragon::kernels::sha512 {

constexpr size_t kRounds = 80;

// The first 64 fractional bits of the cube roots of the first 80 primes.
constexpr u64 kRoundConstants[kRounds] = {
    0x428a2f98d728ae22, 0x7137449123ef65cd, 0xb5c0fbcfec4d3b2f, 0xe9b5dba58189dbbc,
    0x3956c25bf348b538, 0x59f111f1b605d019, 0x923f82a4af194f9b, 0xab1c5ed5da6d8118,
    0xd807aa98a3030242, 0x12835b0145706fbe, 0x243185be4ee4b28c, 0x550c7dc3d5ffb4e2,
    0x72be5d74f27b896f, 0x80deb1fe3b1696b1, 0x9bdc06a725c71235, 0xc19bf174cf692694,
    0xe49b69c19ef14ad2, 0xefbe4786384f25e3, 0x0fc19dc68b8cd5b5, 0x240ca1cc77ac9c65,
    0x2de92c6f592b0275, 0x4a7484aa6ea6e483, 0x5cb0a9dcbd41fbd4, 0x76f988da831153b5,
    0x983e5152ee66dfab, 0xa831c66d2db43210, 0xb00327c898fb213f, 0xbf597fc7beef0ee4,
    0xc6e00bf33da88fc2, 0xd5a79147930aa725, 0x06ca6351e003826f, 0x142929670a0e6e70,
    0x27b70a8546d22ffc, 0x2e1b21385c26c926, 0x4d2c6dfc5ac42aed, 0x53380d139d95b3df,
    0x650a73548baf63de, 0x766a0abb3c77b2a8, 0x81c2c92e47edaee6, 0x92722c851482353b,
    0xa2bfe8a14cf10364, 0xa81a664bbc423001, 0xc24b8b70d0f89791, 0xc76c51a30654be30,
    0xd192e819d6ef5218, 0xd69906245565a910, 0xf40e35855771202a, 0x106aa07032bbd1b8,
    0x19a4c116b8d2d0c8, 0x1e376c085141ab53, 0x2748774cdf8eeb99, 0x34b0bcb5e19b48a8,
    0x391c0cb3c5c95a63, 0x4ed8aa4ae3418acb, 0x5b9cca4f7763e373, 0x682e6ff3d6b2b8a3,
    0x748f82ee5defb2fc, 0x78a5636f43172f60, 0x84c87814a1f0ab72, 0x8cc702081a6439ec,
    0x90befffa23631e28, 0xa4506cebde82bde9, 0xbef9a3f7b2c67915, 0xc67178f2e372532b,
    0xca273eceea26619c, 0xd186b8c721c0c207, 0xeada7dd6cde0eb1e, 0xf57d4f7fee6ed178,
    0x06f067aa72176fba, 0x0a637dc5a2c898a6, 0x113f9804bef90dae, 0x1b710b35131c471b,
    0x28db77f523047d84, 0x32caab7b40c72493, 0x3c9ebe0a15c9bebc, 0x431d67c49c100d4c,
    0x4cc5d4becb3e42b6, 0x597f299cfc657e2a, 0x5fcb6fab3ad6faec, 0x6c44198c4a475817};

// Sixteen rounds, so that `w`, a ring of the last 16 words of the schedule, comes full circle. a to
// h rotate through `v`. All 80 written out would not fit a processor's cache of decoded
// instructions.
template <bool ExtendsSchedule, size_t Round = 0, class Word>
DRAGON_INLINE void sixteen_rounds(Word (&v)[8], Word (&w)[16], const u64* constants) {
  Word& word = w[Round];
  if constexpr (ExtendsSchedule) {
    const Word& x = w[(Round + 1) % 16];
    const Word& y = w[(Round + 14) % 16];
    word = word + (rotate_right<1>(x) ^ rotate_right<8>(x) ^ (x >> 7)) + w[(Round + 9) % 16] +
           (rotate_right<19>(y) ^ rotate_right<61>(y) ^ (y >> 6));
  }
  constexpr size_t kA = 16 - Round;
  const Word& a = v[kA % 8];
  const Word& b = v[(kA + 1) % 8];
  const Word& c = v[(kA + 2) % 8];
  Word& d = v[(kA + 3) % 8];
  const Word& e = v[(kA + 4) % 8];
  const Word& f = v[(kA + 5) % 8];
  const Word& g = v[(kA + 6) % 8];
  Word& h = v[(kA + 7) % 8];
  h = early(h + word + constants[Round]) + (g ^ (e & (f ^ g))) +
      (rotate_right<14>(e) ^ rotate_right<18>(e) ^ rotate_right<41>(e));
  d = d + h;
  h = h + (b ^ ((a ^ b) & (b ^ c))) +
      (rotate_right<28>(a) ^ rotate_right<34>(a) ^ rotate_right<39>(a));
  if constexpr (Round < 15) sixteen_rounds<ExtendsSchedule, Round + 1>(v, w, constants);
}

// `m` is the block in memory byte order, and is overwritten.
template <class Word>
DRAGON_INLINE void compress(Word (&state)[8], Word (&m)[16]) {
  DRAGON_UNROLL
  for (size_t i = 0; i < 16; ++i) m[i] = swap_bytes(m[i]);
  Word v[8] = {state[0], state[1], state[2], state[3], state[4], state[5], state[6], state[7]};
  sixteen_rounds<false>(v, m, kRoundConstants);
  for (size_t round = 16; round < kRounds; round += 16)
    sixteen_rounds<true>(v, m, kRoundConstants + round);
  DRAGON_UNROLL
  for (size_t i = 0; i < 8; ++i) state[i] = state[i] + v[i];
}

}  // namespace dragon::kernels::sha512
