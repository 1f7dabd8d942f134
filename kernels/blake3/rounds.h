// The BLAKE3 compression function over any word type. Names are the specification's, except that
// its 1 KiB "chunk" is a leaf here.
#pragma once

#include <utility>

#include "kernels/word.h"

namespace dragon::kernels::blake3 {

constexpr u32 kBlockBytes = 64;
constexpr u32 kLeafBytes = 1024;
constexpr u32 kCvBytes = 32;

constexpr u32 kLeafStart = 1;
constexpr u32 kLeafEnd = 2;
constexpr u32 kParent = 4;
constexpr u32 kRoot = 8;

DRAGON_INLINE constexpr u32 iv(size_t i) {
  constexpr u32 words[8] = {0x6a09e667, 0xbb67ae85, 0x3c6ef372, 0xa54ff53a,
                            0x510e527f, 0x9b05688c, 0x1f83d9ab, 0x5be0cd19};
  return words[i];
}

// The message word at position `i` after `Round` permutations.
template <int Round>
DRAGON_INLINE constexpr size_t permuted(size_t i) {
  constexpr size_t permutation[16] = {2, 6, 3, 10, 7, 0, 4, 13, 1, 11, 12, 5, 9, 14, 15, 8};
  if constexpr (Round == 0) {
    return i;
  } else {
    return permuted<Round - 1>(permutation[i]);
  }
}

constexpr int kStepsInG = 14;

// One operation of G, on a column of the state or on the diagonal that starts there.
// Steps before the first and after the last do nothing.
template <int Round, size_t Diagonal, size_t Column, int Step, class Word>
DRAGON_INLINE void g_step(Word (&v)[16], const Word (&m)[16]) {
  Word& a = v[Column];
  Word& b = v[4 + (Column + Diagonal) % 4];
  Word& c = v[8 + (Column + 2 * Diagonal) % 4];
  Word& d = v[12 + (Column + 3 * Diagonal) % 4];
  constexpr size_t kHalf = Step < 7 ? 0 : 1;
  constexpr int kOperation = Step >= 0 && Step < kStepsInG ? Step % 7 : -1;
  constexpr size_t kWord = permuted<Round>(8 * Diagonal + 2 * Column + kHalf);
  if constexpr (kOperation == 0) a = early(a + m[kWord]);
  if constexpr (kOperation == 1) a = a + b;
  if constexpr (kOperation == 2) d = d ^ a;
  if constexpr (kOperation == 3) d = rotate_right<(kHalf == 0 ? 16 : 8)>(d);
  if constexpr (kOperation == 4) c = c + d;
  if constexpr (kOperation == 5) b = b ^ c;
  if constexpr (kOperation == 6) b = rotate_right<(kHalf == 0 ? 12 : 7)>(b);
}

// G on all four columns or diagonals, each one step behind the one before. That gives the CPU
// independent instructions of mixed kinds, which helps because only some of its ports can shift.
// The last diagonal depends least on the last column, so it goes first.
template <int Round, size_t Diagonal, class Word, int... Slot>
DRAGON_INLINE void four_g(Word (&v)[16], const Word (&m)[16],
                          std::integer_sequence<int, Slot...> /*slots*/) {
  (g_step<Round, Diagonal, (Slot + 3 * Diagonal) % 4, Slot / 4 - Slot % 4>(v, m), ...);
}

constexpr size_t kRounds = 7;

template <int Round = 0, class Word, class BeforeRound>
DRAGON_INLINE void rounds(Word (&v)[16], const Word (&m)[16], BeforeRound before_round) {
  before_round(Round);
  using Slots = std::make_integer_sequence<int, 4 * (kStepsInG + 3)>;
  four_g<Round, 0>(v, m, Slots{});
  four_g<Round, 1>(v, m, Slots{});
  if constexpr (Round + 1 < kRounds) rounds<Round + 1>(v, m, before_round);
}

template <class Word>
DRAGON_INLINE void start(Word (&cv)[8]) {
  DRAGON_UNROLL
  for (size_t i = 0; i < 8; ++i) cv[i] = iv(i);
}

struct NoOp {
  DRAGON_INLINE void operator()(size_t /*round*/) const {}
};

// `before_round` lets the caller interleave other work, such as prefetching.
template <class Word, class BeforeRound = NoOp>
DRAGON_INLINE void compress(Word (&cv)[8], const Word (&m)[16], Word counter_low, Word counter_high,
                            Word block_bytes, Word flags, BeforeRound before_round = {}) {
  Word v[16] = {cv[0], cv[1], cv[2], cv[3], cv[4],       cv[5],        cv[6],       cv[7],
                iv(0), iv(1), iv(2), iv(3), counter_low, counter_high, block_bytes, flags};
  rounds(v, m, before_round);
  DRAGON_UNROLL
  for (size_t i = 0; i < 8; ++i) cv[i] = v[i] ^ v[i + 8];
}

}  // namespace dragon::kernels::blake3
