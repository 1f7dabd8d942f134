#include "kernels/xet/scanner.h"

#include <algorithm>

#include "kernels/xet/gear.h"

namespace dragon::kernels::xet {
namespace {

// The hash is shifted by a bit for each byte, so it depends on this many and no more.
constexpr size_t kWindowBytes = 64;

DRAGON_INLINE u64 roll(u64 hash, u8 byte) { return 2 * hash + kGear[byte]; }
DRAGON_INLINE bool is_cut(u64 hash) { return hash < u64{1} << 48; }

// Each byte's hash waits for the one before, so several stretches are scanned in step.
constexpr size_t kStretches = 4;
constexpr size_t kStretchBytes = 1024;
constexpr size_t kStrideBytes = kStretches * kStretchBytes;

// Whether the kStrideBytes from `at` have no cut. Only then is `state` brought up to date.
bool skip_stride(const u8* at, u64& state) {
  u64 hashes[kStretches] = {state};
  for (size_t i = kStretchBytes - kWindowBytes; i < kStretchBytes; ++i) {
    DRAGON_UNROLL
    for (size_t stretch = 1; stretch < kStretches; ++stretch)
      hashes[stretch] = roll(hashes[stretch], at[(stretch - 1) * kStretchBytes + i]);
  }
  constexpr size_t kUnrolled = 16;
  for (const u8 *ahead = at + 2 * kStrideBytes, *const end = at + kStretchBytes; at != end;
       at += kUnrolled, ahead += kUnrolled * kStretches) {
    __builtin_prefetch(ahead);
    DRAGON_UNROLL
    for (size_t i = 0; i < kUnrolled * kStretches; ++i) {
      u64& hash = hashes[i % kStretches];
      hash = roll(hash, at[i % kStretches * kStretchBytes + i / kStretches]);
      if (is_cut(hash)) [[unlikely]] {
        return false;
      }
    }
  }
  state = hashes[kStretches - 1];
  return true;
}

// The first byte after which there is a cut, or `to`.
const u8* scan(const u8* at, const u8* to, u64& state) {
  while (static_cast<size_t>(to - at) >= kStrideBytes && skip_stride(at, state)) at += kStrideBytes;
  u64 hash = state;
  while (at != to && !is_cut(hash = roll(hash, *at))) ++at;
  state = hash;
  return at;
}

}  // namespace

fastcdc::Scanner::Step Scanner::advance(std::span<const u8> bytes) {
  const size_t first = length_;
  const size_t end = std::min<size_t>(first + bytes.size(), kChunkBytesMax);
  const auto at = [&](size_t index) {
    return bytes.data() + (std::clamp(index, first, end) - first);
  };

  const u8* const earliest = at(kChunkBytesMin - 1);
  for (const u8* byte = at(kChunkBytesMin - kWindowBytes); byte != earliest; ++byte)
    hash_ = roll(hash_, *byte);
  const u8* const last = scan(earliest, at(end), hash_);
  if (last == at(end) && end < kChunkBytesMax) {
    length_ = end;
    return {bytes.size(), false};
  }
  const auto taken = static_cast<size_t>(last - bytes.data()) + (last == at(end) ? 0 : 1);
  *this = {};
  return {taken, true};
}

}  // namespace dragon::kernels::xet
