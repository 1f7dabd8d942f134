#include "tools/analyze/zeros.h"

#include <algorithm>
#include <array>
#include <bit>

#include "base/limits.h"

namespace dragon::analyze {

Zeros::Zeros(const DigestSpec& spec, kernels::SimdLevel level)
    : algorithm_(spec.info()), hashers_(level), states_{algorithm_.begin(0)} {
  constexpr u64 kStatesMax = 1024;
  step_.resize(std::max(kKiB, std::bit_ceil(spec.piece_bytes(0) / kStatesMax)));
}

Key Zeros::key_of(u64 length) {
  const size_t step = (length - 1) / step_.size();
  while (states_.size() <= step) states_.push_back(extend(states_.size() - 1, step_.size()));
  std::array<u8, kernels::kDigestBytesMax> digest{};
  algorithm_.finish(extend(step, length - step * step_.size()), digest.data());
  return Key::of(std::span(digest).first(algorithm_.digest_bytes));
}

Partial Zeros::extend(size_t step, size_t bytes) {
  Partial state = states_[step];
  const kernels::Segment segment{
      .bytes = std::span(step_).first(bytes), .partial = &state, .offset = step * step_.size()};
  hashers_.hash(algorithm_.id, {&segment, 1});
  return state;
}

}  // namespace dragon::analyze
