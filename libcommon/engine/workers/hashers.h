// One thread's hashers, each made when it is first needed.
#pragma once

#include <array>

#include "model/recipe.h"

namespace dragon {

class Hashers {
 public:
  explicit Hashers(kernels::SimdLevel level) : level_(level) {}

  void hash(Algorithm algorithm, std::span<const kernels::Segment> segments) {
    if (segments.empty()) return;
    std::unique_ptr<kernels::Hasher>& hasher = hashers_.at(static_cast<size_t>(algorithm));
    if (!hasher) hasher = kernels::info(algorithm).make_hasher(level_);
    hasher->hash(segments);
  }

 private:
  kernels::SimdLevel level_;
  std::array<std::unique_ptr<kernels::Hasher>, kernels::kAlgorithmCount> hashers_;
};

}  // namespace dragon
