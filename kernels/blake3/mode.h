// Whether BLAKE3 is plain or keyed: the words that each node starts from, and a flag for each
// block.
#pragma once

#include "kernels/blake3/rounds.h"

namespace dragon::kernels::blake3 {

struct Mode {
  static constexpr u32 kKeyedHash = 16;

  template <class Word>
  DRAGON_INLINE void start(Word (&cv)[8]) const {
    DRAGON_UNROLL
    for (size_t i = 0; i < 8; ++i) cv[i] = key[i];
  }

  u32 key[8];  // The key's bytes, as little-endian words.
  u32 flags;
};

inline constexpr Mode kPlain{{iv(0), iv(1), iv(2), iv(3), iv(4), iv(5), iv(6), iv(7)}, 0};

}  // namespace dragon::kernels::blake3
