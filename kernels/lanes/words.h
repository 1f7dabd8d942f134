// Words<Ways>: one 32-bit word from each of many messages, held in Ways vector registers.
//
// Only the files named lanes.cpp include this. The build compiles each of them once for every SIMD
// level, with DRAGON_LEVEL and the matching compiler flags. Everything here has internal linkage,
// so no instruction of one level can reach the code of another.
#pragma once

#include <cstring>
#include <utility>

#include "kernels/lanes/simd_level.h"
#include "kernels/word.h"

namespace dragon::kernels {
namespace {  // NOLINT(cert-dcl59-cpp,google-build-namespaces): see above

constexpr SimdLevel kLevel = SimdLevel::DRAGON_LEVEL;
constexpr size_t kVectorLanes = kLevel == SimdLevel::avx512 ? 16
                                : kLevel == SimdLevel::avx2 ? 8
                                                            : 4;

// AVX-512 has a rotate instruction, and baseline x86-64 has no byte shuffle.
constexpr bool kRotateByShuffle = kLevel == SimdLevel::avx2 || kLevel == SimdLevel::neon;

using Quad = u32 __attribute__((vector_size(16)));
using Vector = u32 __attribute__((vector_size(4 * kVectorLanes)));
using ByteVector = u8 __attribute__((vector_size(4 * kVectorLanes)));

// Element i of the result is element Pattern::at(i) of `a` followed by `b`.
template <class Pattern, class V, size_t... I>
DRAGON_INLINE V shuffle(V a, V b, std::index_sequence<I...> /*elements*/) {
#if __has_builtin(__builtin_shufflevector)
  return __builtin_shufflevector(a, b, Pattern::at(I)...);
#else
  return __builtin_shuffle(a, b, V{Pattern::at(I)...});
#endif
}

template <class Pattern, class V>
DRAGON_INLINE V shuffle(V a, V b) {
  return shuffle<Pattern>(a, b, std::make_index_sequence<sizeof(V) / sizeof(a[0])>{});
}

// Within each word, byte i comes from byte First + Step * i.
template <size_t First, size_t Step>
struct BytesOfWord {
  static constexpr size_t at(size_t i) { return i / 4 * 4 + (First + Step * i) % 4; }
};

template <class Pattern, size_t... I>
constexpr ByteVector control_bytes(std::index_sequence<I...> /*bytes*/) {
  return ByteVector{static_cast<u8>(Pattern::at(I) % sizeof(Quad))...};
}

template <class Pattern>
DRAGON_INLINE Vector shuffle_bytes(Vector vector) {
#if defined(__AVX2__) && !defined(__AVX512F__)
  // Left to itself the compiler keeps the control bytes in one of only 16 registers, and spills the
  // state instead, which costs BLAKE3 a tenth of its speed.
  static constexpr ByteVector kControl =
      control_bytes<Pattern>(std::make_index_sequence<sizeof(Vector)>{});
  asm("vpshufb %2, %1, %0" : "=x"(vector) : "x"(vector), "m"(kControl));
  return vector;
#else
  const auto bytes = reinterpret_cast<ByteVector>(vector);
  return reinterpret_cast<Vector>(shuffle<Pattern>(bytes, bytes));
#endif
}

// Within each quad, alternates runs of Run words from one half of both sources: x86's unpack.
template <size_t Run, size_t Half>
struct Unpack {
  static constexpr size_t at(size_t i) {
    const size_t run = i % 4 / Run;
    return run % 2 * kVectorLanes + i / 4 * 4 + 2 * Half + run / 2 + i % Run;
  }
};

// Every other quad of both sources.
template <size_t First>
struct AlternateQuads {
  static constexpr size_t at(size_t i) { return (i / 4 * 2 + First) * 4 + i % 4; }
};

// Several ways give the processor independent work while one of them waits for a result.
template <size_t Ways = 1>
struct Words {
  static constexpr size_t kLanes = Ways * kVectorLanes;

  Words() = default;
  // Implicit, so that the rounds can mix constants and words as they do for plain integers.
  DRAGON_INLINE Words(u32 everywhere) {  // NOLINT(google-explicit-constructor)
    DRAGON_UNROLL
    for (size_t i = 0; i < Ways; ++i) way[i] = Vector{} + everywhere;
  }

  DRAGON_INLINE static Words load(const u32 (&lanes)[kLanes]) {
    Words words;
    std::memcpy(words.way, lanes, sizeof lanes);
    return words;
  }

#define DRAGON_LANEWISE(signature, expression)                    \
  DRAGON_INLINE friend Words signature {                          \
    Words result;                                                 \
    DRAGON_UNROLL                                                 \
    for (size_t i = 0; i < Ways; ++i) result.way[i] = expression; \
    return result;                                                \
  }
  DRAGON_LANEWISE(operator+(const Words& a, const Words& b), a.way[i] + b.way[i])
  DRAGON_LANEWISE(operator^(const Words& a, const Words& b), a.way[i] ^ b.way[i])
  DRAGON_LANEWISE(operator&(const Words& a, const Words& b), a.way[i] & b.way[i])
  DRAGON_LANEWISE(operator|(const Words& a, const Words& b), a.way[i] | b.way[i])
  DRAGON_LANEWISE(operator~(const Words& a), ~a.way[i])
  DRAGON_LANEWISE(operator>>(const Words& a, int bits), a.way[i] >> bits)
  DRAGON_LANEWISE(swap_bytes(const Words& a), (shuffle_bytes<BytesOfWord<3, 3>>(a.way[i])))
#undef DRAGON_LANEWISE

  Vector way[Ways];
};

template <int Bits, size_t Ways>
DRAGON_INLINE Words<Ways> rotate_right(const Words<Ways>& words) {
  Words<Ways> result;
  DRAGON_UNROLL
  for (size_t i = 0; i < Ways; ++i) {
    if constexpr (kRotateByShuffle && Bits % 8 == 0) {
      result.way[i] = shuffle_bytes<BytesOfWord<Bits / 8, 1>>(words.way[i]);
    } else {
      result.way[i] = (words.way[i] >> Bits) | (words.way[i] << (32 - Bits));
    }
  }
  return result;
}

template <size_t Ways>
DRAGON_INLINE Words<Ways> early(Words<Ways> words) {
  DRAGON_UNROLL
  for (size_t i = 0; i < Ways; ++i) {
#if defined(__AVX2__)
    asm("" : "+v"(words.way[i]));
#elif defined(__aarch64__)
    if constexpr (sizeof(Vector) == sizeof(Quad)) asm("" : "+w"(words.way[i]));
#endif
  }
  return words;
}

DRAGON_INLINE void transpose_quads(Vector (&rows)[4]) {
  const Vector low01 = shuffle<Unpack<1, 0>>(rows[0], rows[1]);
  const Vector high01 = shuffle<Unpack<1, 1>>(rows[0], rows[1]);
  const Vector low23 = shuffle<Unpack<1, 0>>(rows[2], rows[3]);
  const Vector high23 = shuffle<Unpack<1, 1>>(rows[2], rows[3]);
  rows[0] = shuffle<Unpack<2, 0>>(low01, low23);
  rows[1] = shuffle<Unpack<2, 1>>(low01, low23);
  rows[2] = shuffle<Unpack<2, 0>>(high01, high23);
  rows[3] = shuffle<Unpack<2, 1>>(high01, high23);
}

// The even quads go to the first two rows, and the odd ones to the others. With four quads to a
// row, doing it twice transposes them.
DRAGON_INLINE void deinterleave_quads(Vector (&rows)[4]) {
  const Vector even01 = shuffle<AlternateQuads<0>>(rows[0], rows[1]);
  const Vector even23 = shuffle<AlternateQuads<0>>(rows[2], rows[3]);
  const Vector odd01 = shuffle<AlternateQuads<1>>(rows[0], rows[1]);
  const Vector odd23 = shuffle<AlternateQuads<1>>(rows[2], rows[3]);
  rows[0] = even01;
  rows[1] = even23;
  rows[2] = odd01;
  rows[3] = odd23;
}

// Sixteen bytes from every `Stride`th lane. Joining them as they load avoids the slow shuffles that
// cross quads.
template <size_t Stride = 4, size_t Quads = kVectorLanes / 4, class Byte>
DRAGON_INLINE auto gather_quads(Byte* const* lanes, size_t offset) {
  if constexpr (Quads == 1) {
    Quad quad;
    std::memcpy(&quad, reinterpret_cast<const u8*>(lanes[0]) + offset, sizeof quad);
    return quad;
  } else {
    const auto low = gather_quads<Stride, Quads / 2>(lanes, offset);
    const auto high = gather_quads<Stride, Quads / 2>(lanes + Stride * Quads / 2, offset);
    using Half = decltype(low);
    typedef u32 Joined __attribute__((vector_size(16 * Quads)));  // NOLINT(modernize-use-using)
    return [&]<size_t... I>(std::index_sequence<I...>) __attribute__((always_inline)) {
#if __has_builtin(__builtin_shufflevector)
      return Joined{__builtin_shufflevector(low, high, I..., (I + sizeof(Half) / 4)...)};
#else
      return Joined{low[I]..., high[I]...};
#endif
    }
    (std::make_index_sequence<sizeof(Half) / 4>{});
  }
}

// Word w of `words` takes, in each lane, word w of the memory at `lanes[lane] + offset` bytes.
template <size_t Count, size_t Ways, class Byte>
DRAGON_INLINE void load_transposed(Words<Ways> (&words)[Count], Byte* const* lanes, size_t offset) {
  DRAGON_UNROLL
  for (size_t way = 0; way < Ways; ++way) {
    DRAGON_UNROLL
    for (size_t first = 0; first < Count; first += 4) {
      Vector rows[4];
      DRAGON_UNROLL
      for (size_t i = 0; i < 4; ++i) {
        rows[i] = gather_quads(lanes + way * kVectorLanes + i, offset + 4 * first);
      }
      transpose_quads(rows);
      DRAGON_UNROLL
      for (size_t i = 0; i < 4; ++i) words[first + i].way[way] = rows[i];
    }
  }
}

// Where a vector is as wide as a block, each lane's block is loaded whole. That takes a fifth fewer
// shuffles than gathering it, and touches each cache line once.
template <size_t Ways>
DRAGON_INLINE void load_square(Words<Ways> (&block)[16], const u8* const* lanes, size_t offset) {
  DRAGON_UNROLL
  for (size_t way = 0; way < Ways; ++way) {
    Vector gathered[4][4];
    DRAGON_UNROLL
    for (size_t i = 0; i < 4; ++i) {
      Vector rows[4];
      DRAGON_UNROLL
      for (size_t j = 0; j < 4; ++j)
        std::memcpy(&rows[j], lanes[way * kVectorLanes + 4 * j + i] + offset, sizeof(Vector));
      deinterleave_quads(rows);
      deinterleave_quads(rows);
      DRAGON_UNROLL
      for (size_t j = 0; j < 4; ++j) gathered[j][i] = rows[j];
    }
    DRAGON_UNROLL
    for (size_t j = 0; j < 4; ++j) {
      transpose_quads(gathered[j]);
      DRAGON_UNROLL
      for (size_t i = 0; i < 4; ++i) block[4 * j + i].way[way] = gathered[j][i];
    }
  }
}

// load_transposed for a 64-byte block. Unless there are registers for it as well as the state, it
// is then held in memory, where a message word costs nothing as an operand.
template <size_t Ways>
DRAGON_INLINE void load_block(Words<Ways> (&block)[16], const u8* const* lanes, size_t offset) {
  constexpr bool kIsSquare = kVectorLanes == 16;
  if constexpr (kIsSquare) {
    load_square(block, lanes, offset);
  } else {
    load_transposed(block, lanes, offset);
  }
  if constexpr (!kIsSquare || Ways > 1) asm("" : "+m"(block));
}

// Hardware prefetchers cannot track this many streams, and mapped data comes from main memory.
template <size_t Lanes>
DRAGON_INLINE void prefetch_lanes(const u8* const* lanes, size_t offset) {
  DRAGON_UNROLL
  for (size_t lane = 0; lane < Lanes; ++lane) __builtin_prefetch(lanes[lane] + offset, 0, 2);
}

template <size_t Count, size_t Ways, class Byte>
DRAGON_INLINE void store_transposed(const Words<Ways> (&words)[Count], Byte* const* lanes) {
  DRAGON_UNROLL
  for (size_t way = 0; way < Ways; ++way) {
    DRAGON_UNROLL
    for (size_t first = 0; first < Count; first += 4) {
      Vector rows[4] = {words[first].way[way], words[first + 1].way[way], words[first + 2].way[way],
                        words[first + 3].way[way]};
      transpose_quads(rows);
      DRAGON_UNROLL
      for (size_t lane = 0; lane < kVectorLanes; ++lane) {
        std::memcpy(reinterpret_cast<u8*>(lanes[way * kVectorLanes + lane]) + 4 * first,
                    reinterpret_cast<const u8*>(&rows[lane % 4]) + lane / 4 * sizeof(Quad),
                    sizeof(Quad));
      }
    }
  }
}

}  // namespace
}  // namespace dragon::kernels
