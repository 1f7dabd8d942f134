// The digest of bytes that come in pieces, computed on the calling thread.
#pragma once

#include <string>

#include "kernels/algorithm.h"

namespace dragon::audit {

class RunningDigest {
 public:
  explicit RunningDigest(kernels::Algorithm algorithm = kernels::Algorithm::blake3)
      : info_(&kernels::info(algorithm)),
        hasher_(info_->make_hasher(kernels::supported_simd_levels().back())),
        state_(info_->begin(0)) {
    add({});  // A library's state is made by the first segment.
  }

  void add(std::span<const u8> bytes) {
    const kernels::Segment segment{.bytes = bytes, .partial = &state_, .offset = offset_};
    hasher_->hash({&segment, 1});
    offset_ += bytes.size();
  }

  std::string finish() const {
    std::string digest(info_->digest_bytes, '\0');
    info_->finish(state_, reinterpret_cast<u8*>(digest.data()));
    return digest;
  }

 private:
  const kernels::AlgorithmInfo* info_;
  std::unique_ptr<kernels::Hasher> hasher_;
  kernels::Partial state_;
  u64 offset_ = 0;
};

}  // namespace dragon::audit
