// LongWords: one 64-bit word from each of several messages, in one vector register. What words.h
// says of linkage holds here too.
#pragma once

#include "kernels/lanes/words.h"

namespace dragon::kernels {
namespace {  // NOLINT(cert-dcl59-cpp,google-build-namespaces): see above

using LongVector = u64 __attribute__((vector_size(sizeof(Vector))));

// Within each long word, byte i comes from byte First + Step * i.
template <size_t First, size_t Step>
struct BytesOfLongWord {
  static constexpr size_t at(size_t i) { return i / 8 * 8 + (First + Step * i) % 8; }
};

struct LongWords {
  static constexpr size_t kLanes = kVectorLanes / 2;

  template <class Pattern>
  DRAGON_INLINE LongWords with_bytes() const {
    return {reinterpret_cast<LongVector>(shuffle_bytes<Pattern>(reinterpret_cast<Vector>(vector)))};
  }

  DRAGON_INLINE friend LongWords operator+(LongWords a, LongWords b) {
    return {a.vector + b.vector};
  }
  DRAGON_INLINE friend LongWords operator+(LongWords a, u64 b) { return {a.vector + b}; }
  DRAGON_INLINE friend LongWords operator^(LongWords a, LongWords b) {
    return {a.vector ^ b.vector};
  }
  DRAGON_INLINE friend LongWords operator&(LongWords a, LongWords b) {
    return {a.vector & b.vector};
  }
  DRAGON_INLINE friend LongWords operator>>(LongWords a, int bits) { return {a.vector >> bits}; }
  DRAGON_INLINE friend LongWords swap_bytes(LongWords a) {
    return a.with_bytes<BytesOfLongWord<7, 7>>();
  }

  LongVector vector;
};

template <int Bits>
DRAGON_INLINE LongWords rotate_right(LongWords words) {
  if constexpr (kRotateByShuffle && Bits % 8 == 0) {
    return words.with_bytes<BytesOfLongWord<Bits / 8, 1>>();
  } else {
    return {(words.vector >> Bits) | (words.vector << (64 - Bits))};
  }
}

DRAGON_INLINE LongWords early(LongWords words) {
  Words<> halves;
  halves.way[0] = reinterpret_cast<Vector>(words.vector);
  return {reinterpret_cast<LongVector>(early(halves).way[0])};
}

// Word w of `words` takes, in each lane, long word w of the memory at `lanes[lane] + offset` bytes.
template <size_t Count, class Byte>
DRAGON_INLINE void load_transposed(LongWords (&words)[Count], Byte* const* lanes, size_t offset) {
  DRAGON_UNROLL
  for (size_t first = 0; first < Count; first += 2) {
    const Vector even = gather_quads<2>(lanes, offset + 8 * first);
    const Vector odd = gather_quads<2>(lanes + 1, offset + 8 * first);
    words[first] = {reinterpret_cast<LongVector>(shuffle<Unpack<2, 0>>(even, odd))};
    words[first + 1] = {reinterpret_cast<LongVector>(shuffle<Unpack<2, 1>>(even, odd))};
  }
}

template <size_t Count>
DRAGON_INLINE void store_transposed(const LongWords (&words)[Count], u32* const* lanes) {
  for (size_t lane = 0; lane < LongWords::kLanes; ++lane) {
    for (size_t i = 0; i < Count; ++i) {
      const u64 word = words[i].vector[lane];
      std::memcpy(lanes[lane] + 2 * i, &word, sizeof word);
    }
  }
}

}  // namespace
}  // namespace dragon::kernels
