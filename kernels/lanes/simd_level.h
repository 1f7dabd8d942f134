// The instruction sets that kernels are built for, and the choice among them at run time.
// Any thread may call these.
#pragma once

#include <optional>
#include <string_view>
#include <vector>

namespace dragon::kernels {

enum class SimdLevel { portable, avx2, avx512, neon };

std::string_view name_of(SimdLevel level);
std::optional<SimdLevel> simd_level_named(std::string_view name);

// The levels that this processor runs, the best last.
std::vector<SimdLevel> supported_simd_levels();

// Extensions that a CPU may have or lack at any level. The portable level uses none of them.
bool has_sha256_instructions(SimdLevel level);
bool has_carryless_multiply(SimdLevel level);

// Calls `function.operator()<level>()`, to reach a template that each level's object file
// instantiates for itself.
template <class Function>
auto at_level(SimdLevel level, Function function) {
#if defined(__x86_64__)
  if (level == SimdLevel::avx512) return function.template operator()<SimdLevel::avx512>();
  if (level == SimdLevel::avx2) return function.template operator()<SimdLevel::avx2>();
#elif defined(__aarch64__)
  if (level == SimdLevel::neon) return function.template operator()<SimdLevel::neon>();
#endif
  return function.template operator()<SimdLevel::portable>();
}

}  // namespace dragon::kernels
