// The BLAKE3 digest of a small value, such as a key. For any thread.
#pragma once

#include <array>
#include <string>

#include "base/text.h"
#include "kernels/algorithm.h"

namespace dragon {

inline std::string blake3_of(std::string_view bytes) {
  std::array<u8, 32> digest{};
  const kernels::Segment segment{.bytes = as_bytes(bytes), .digest = digest.data()};
  info(kernels::Algorithm::blake3).make_hasher(kernels::SimdLevel::portable)->hash({&segment, 1});
  return std::string(as_text(digest));
}

}  // namespace dragon
