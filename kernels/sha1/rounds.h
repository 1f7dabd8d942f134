// The SHA-1 compression function (FIPS 180-4) over any word type.
#pragma once

#include "kernels/word.h"

namespace dragon::kernels::sha1 {

// `w` is a ring of the last 16 words of the schedule. Only `a` comes from the round just before, so
// it is added last.
template <size_t Round = 0, class Word>
DRAGON_INLINE void rounds(Word& a, Word& b, Word& c, Word& d, Word& e, Word (&w)[16]) {
  constexpr u32 kConstants[4] = {0x5a827999, 0x6ed9eba1, 0x8f1bbcdc, 0xca62c1d6};
  constexpr u32 kConstant = kConstants[Round / 20];
  Word& word = w[Round % 16];
  if constexpr (Round >= 16)
    word =
        rotate_right<31>(word ^ w[(Round - 14) % 16] ^ w[(Round - 8) % 16] ^ w[(Round - 3) % 16]);
  e = early(e + word + kConstant);
  if constexpr (Round < 20) {
    e = e + (d ^ (b & (c ^ d)));
  } else if constexpr (Round >= 40 && Round < 60) {
    e = e + ((b & (c ^ d)) ^ (c & d));
  } else {
    e = e + (b ^ c ^ d);
  }
  e = early(e) + rotate_right<27>(a);
  b = rotate_right<2>(b);
  if constexpr (Round < 79) rounds<Round + 1>(e, a, b, c, d, w);
}

// Only the first five words of `state` are used. `m` is the block in memory byte order, and is
// overwritten.
template <class Word>
DRAGON_INLINE void compress(Word (&state)[8], Word (&m)[16]) {
  DRAGON_UNROLL
  for (size_t i = 0; i < 16; ++i) m[i] = swap_bytes(m[i]);
  Word v[5] = {state[0], state[1], state[2], state[3], state[4]};
  rounds(v[0], v[1], v[2], v[3], v[4], m);
  DRAGON_UNROLL
  for (size_t i = 0; i < 5; ++i) state[i] = state[i] + v[i];
}

}  // namespace dragon::kernels::sha1
