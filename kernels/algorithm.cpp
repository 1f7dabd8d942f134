#include "kernels/algorithm.h"

namespace dragon::kernels {

std::span<const AlgorithmInfo> all_algorithms() {
#define DRAGON_ROW(name) describe_##name(),
  static const std::array table{DRAGON_ALGORITHMS(DRAGON_ROW, DRAGON_ROW)};
#undef DRAGON_ROW
  return table;
}

const AlgorithmInfo& info(Algorithm algorithm) {
  return all_algorithms()[static_cast<size_t>(algorithm)];
}

}  // namespace dragon::kernels
