#include "kernels/fastcdc/scanner.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>

#include "kernels/md5/md5.h"

namespace dragon::kernels::fastcdc {
namespace {

// For 9 to 23 bits, from the FastCDC authors' reference implementation.
constexpr int kMaskBitsMin = 9;
constexpr std::array<u64, 15> kMasks{0x0000019000353000, 0x0000590003530000, 0x0000d90003530000,
                                     0x0000d90103530000, 0x0000d90303530000, 0x0000d90313530000,
                                     0x0000d90f03530000, 0x0000d90303537000, 0x0000d90703537000,
                                     0x0000d90707537000, 0x0000d91707537000, 0x0000d91747537000,
                                     0x0000d91767537000, 0x0000d93767537000, 0x0000d93777537000};

// The scan shifts the hash once for several bytes, and adds values that are shifted in advance.
// That leaves one addition for each byte on the critical path.
constexpr size_t kStride = 8;
using ShiftedGears = std::array<std::array<u64, 256>, kStride>;

ShiftedGears make_gears() {
  ShiftedGears gears{};
  const auto hasher = make_chain_hasher(md5::kFormat, KernelChoice::only(md5::kFormat.single));
  for (size_t value = 0; value < 256; ++value) {
    std::array<u8, 64> message{};
    message.fill(static_cast<u8>(value));
    std::array<u64, 2> digest{};
    const Segment segment{.bytes = message, .digest = reinterpret_cast<u8*>(digest.data())};
    hasher->hash({&segment, 1});
    for (size_t shift = 0; shift < kStride; ++shift) {
      gears[shift][value] = swap_bytes(digest[0]) << shift;
    }
  }
  return gears;
}

const ShiftedGears& gears() {
  static const ShiftedGears table = make_gears();
  return table;
}

// The first byte at which the hash matches `mask`, or `to`. Only then is `state` left up to date.
const u8* scan(const u8* at, const u8* to, u64 mask, u64& state) {
  const ShiftedGears& gear = gears();
  u64 hash = state;
  constexpr size_t kUnrolled = 2 * kStride;
  // Hardware prefetching is interrupted at each cut, where the minimum chunk length is skipped.
  constexpr size_t kPrefetchBytes = 4608;
  for (size_t iterations = static_cast<size_t>(to - at) / kUnrolled; iterations != 0;
       --iterations) {
    __builtin_prefetch(at + kPrefetchBytes);
    DRAGON_UNROLL
    for (size_t i = 0; i < kUnrolled; ++i) {
      const size_t shift = kStride - 1 - i % kStride;
      if (i % kStride == 0) hash <<= kStride;
      hash += gear[shift][at[i]];
      if ((hash & (mask << shift)) == 0) [[unlikely]] {
        return at + i;
      }
    }
    at += kUnrolled;
  }
  for (; at != to; ++at) {
    hash = 2 * hash + gear[0][*at];
    if ((hash & mask) == 0) return at;
  }
  state = hash;
  return to;
}

}  // namespace

Parameters parameters_for(u32 average) {
  const auto index = static_cast<size_t>(std::countr_zero(average) - kMaskBitsMin);
  return {average / 4, average, average * 4, kMasks.at(index + 1), kMasks.at(index - 1)};
}

const u64* gear_table() { return gears()[0].data(); }

Scanner::Step Scanner::advance(std::span<const u8> bytes, bool ends_input) {
  const size_t first = length_;
  const size_t end = std::min<size_t>(first + bytes.size(), parameters_.maximum);
  // The reference takes two bytes at a time, and so never examines an unpaired last byte.
  const size_t examined = ends_input ? std::max(first, end & ~size_t{1}) : end;
  const auto at = [&](size_t index) {
    return bytes.data() + (std::clamp(index, first, examined) - first);
  };

  const u8* const average = at(parameters_.average);
  const u8* cut = scan(at(parameters_.minimum), average, parameters_.strict_mask, hash_);
  if (cut == average) cut = scan(average, at(examined), parameters_.loose_mask, hash_);

  if (cut == at(examined) && end < parameters_.maximum) {
    length_ = end;
    return {bytes.size(), false};
  }
  hash_ = 0;
  length_ = 0;
  return {static_cast<size_t>(cut - bytes.data()), true};
}

}  // namespace dragon::kernels::fastcdc
