// The SHA-256 compression function (FIPS 180-4) over any word type.
#pragma once

#include "kernels/word.h"

namespace dragon::kernels::sha256 {

DRAGON_INLINE constexpr u32 initial_word(size_t i) {
  constexpr u32 words[8] = {0x6a09e667, 0xbb67ae85, 0x3c6ef372, 0xa54ff53a,
                            0x510e527f, 0x9b05688c, 0x1f83d9ab, 0x5be0cd19};
  return words[i];
}

// The first 32 fractional bits of the cube roots of the first 64 primes.
DRAGON_INLINE constexpr u32 round_constant(size_t round) {
  constexpr u32 table[64] = {0x428a2f98, 0x71374491, 0xb5c0fbcf, 0xe9b5dba5, 0x3956c25b, 0x59f111f1,
                             0x923f82a4, 0xab1c5ed5, 0xd807aa98, 0x12835b01, 0x243185be, 0x550c7dc3,
                             0x72be5d74, 0x80deb1fe, 0x9bdc06a7, 0xc19bf174, 0xe49b69c1, 0xefbe4786,
                             0x0fc19dc6, 0x240ca1cc, 0x2de92c6f, 0x4a7484aa, 0x5cb0a9dc, 0x76f988da,
                             0x983e5152, 0xa831c66d, 0xb00327c8, 0xbf597fc7, 0xc6e00bf3, 0xd5a79147,
                             0x06ca6351, 0x14292967, 0x27b70a85, 0x2e1b2138, 0x4d2c6dfc, 0x53380d13,
                             0x650a7354, 0x766a0abb, 0x81c2c92e, 0x92722c85, 0xa2bfe8a1, 0xa81a664b,
                             0xc24b8b70, 0xc76c51a3, 0xd192e819, 0xd6990624, 0xf40e3585, 0x106aa070,
                             0x19a4c116, 0x1e376c08, 0x2748774c, 0x34b0bcb5, 0x391c0cb3, 0x4ed8aa4a,
                             0x5b9cca4f, 0x682e6ff3, 0x748f82ee, 0x78a5636f, 0x84c87814, 0x8cc70208,
                             0x90befffa, 0xa4506ceb, 0xbef9a3f7, 0xc67178f2};
  return table[round];
}

// `w` is a ring of the last 16 words of the schedule, and a to h rotate through `v`.
template <size_t Round = 0, class Word>
DRAGON_INLINE void rounds(Word (&v)[8], Word (&w)[16]) {
  Word& word = w[Round % 16];
  if constexpr (Round >= 16) {
    const Word& x = w[(Round - 15) % 16];
    const Word& y = w[(Round - 2) % 16];
    word = word + (rotate_right<7>(x) ^ rotate_right<18>(x) ^ (x >> 3)) + w[(Round - 7) % 16] +
           (rotate_right<17>(y) ^ rotate_right<19>(y) ^ (y >> 10));
  }
  constexpr size_t kA = 64 - Round;
  constexpr u32 kConstant = round_constant(Round);
  const Word& a = v[kA % 8];
  const Word& b = v[(kA + 1) % 8];
  const Word& c = v[(kA + 2) % 8];
  Word& d = v[(kA + 3) % 8];
  const Word& e = v[(kA + 4) % 8];
  const Word& f = v[(kA + 5) % 8];
  const Word& g = v[(kA + 6) % 8];
  Word& h = v[(kA + 7) % 8];
  h = early(h + word + kConstant) + (g ^ (e & (f ^ g))) +
      (rotate_right<6>(e) ^ rotate_right<11>(e) ^ rotate_right<25>(e));
  d = d + h;
  h = h + (b ^ ((a ^ b) & (b ^ c))) +
      (rotate_right<2>(a) ^ rotate_right<13>(a) ^ rotate_right<22>(a));
  if constexpr (Round < 63) rounds<Round + 1>(v, w);
}

// `m` is the block in memory byte order, and is overwritten.
template <class Word>
DRAGON_INLINE void compress(Word (&state)[8], Word (&m)[16]) {
  DRAGON_UNROLL
  for (size_t i = 0; i < 16; ++i) m[i] = swap_bytes(m[i]);
  Word v[8] = {state[0], state[1], state[2], state[3], state[4], state[5], state[6], state[7]};
  rounds(v, m);
  DRAGON_UNROLL
  for (size_t i = 0; i < 8; ++i) state[i] = state[i] + v[i];
}

}  // namespace dragon::kernels::sha256
