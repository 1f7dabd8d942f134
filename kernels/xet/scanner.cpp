#include "kernels/xet/scanner.h"

#include <algorithm>
#include <array>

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

// These three return the first byte after which there is a cut, or else the end of their range.
const u8* scan_in_order(const u8* at, const u8* to, u64& state) {
  u64 hash = state;
  while (at != to && !is_cut(hash = roll(hash, *at))) ++at;
  state = hash;
  return at;
}

const u8* scan_stride(const u8* start, u64& state) {
  using Hashes = std::array<u64, kStretches>;
  Hashes hashes{state};
  for (size_t i = kStretchBytes - kWindowBytes; i < kStretchBytes; ++i) {
    DRAGON_UNROLL
    for (size_t stretch = 1; stretch < kStretches; ++stretch)
      hashes[stretch] = roll(hashes[stretch], start[(stretch - 1) * kStretchBytes + i]);
  }
  // Takes a few bytes of each stretch, unless there is a cut among them.
  constexpr size_t kStepBytes = 16;
  const auto step = [&](const u8* at) __attribute__((always_inline)) {
    Hashes next = hashes;
    DRAGON_UNROLL
    for (size_t i = 0; i < kStepBytes * kStretches; ++i) {
      u64& hash = next[i % kStretches];
      hash = roll(hash, at[i % kStretches * kStretchBytes + i / kStretches]);
      if (is_cut(hash)) [[unlikely]] {
        return false;
      }
    }
    hashes = next;
    return true;
  };
  size_t done = 0;
  for (; done != kStretchBytes && step(start + done); done += kStepBytes)
    __builtin_prefetch(start + 2 * kStrideBytes + done * kStretches);

  // An earlier stretch may have a cut further on.
  DRAGON_UNROLL
  for (size_t stretch = 0; stretch < kStretches; ++stretch, start += kStretchBytes) {
    state = hashes[stretch];
    const u8* const cut = scan_in_order(start + done, start + kStretchBytes, state);
    if (cut != start + kStretchBytes) return cut;
  }
  return start;
}

const u8* scan(const u8* at, const u8* to, u64& state) {
  for (; static_cast<size_t>(to - at) >= kStrideBytes; at += kStrideBytes) {
    if (const u8* const cut = scan_stride(at, state); cut != at + kStrideBytes) return cut;
  }
  return scan_in_order(at, to, state);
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
