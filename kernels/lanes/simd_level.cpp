#include "kernels/lanes/simd_level.h"

#include <array>

#if defined(__x86_64__)
#include <cpuid.h>
#elif defined(__aarch64__)
#include <sys/auxv.h>
#endif

namespace dragon::kernels {
namespace {

constexpr std::array<std::string_view, 4> kNames{"portable", "avx2", "avx512", "neon"};

struct Processor {
  std::vector<SimdLevel> levels{SimdLevel::portable};
  bool sha256 = false;
  bool carryless_multiply = false;
};

Processor detect_processor() {
  Processor found;
#if defined(__x86_64__)
  // The builtin also asks whether the operating system saves the wide registers.
  if (__builtin_cpu_supports("avx2")) found.levels.push_back(SimdLevel::avx2);
  if (__builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512vl") &&
      __builtin_cpu_supports("avx512bw")) {
    found.levels.push_back(SimdLevel::avx512);
  }
  found.carryless_multiply = __builtin_cpu_supports("pclmul");
  unsigned eax = 0;
  unsigned ebx = 0;
  unsigned ecx = 0;
  unsigned edx = 0;
  found.sha256 = __get_cpuid_count(7, 0, &eax, &ebx, &ecx, &edx) != 0 && (ebx & bit_SHA) != 0;
#elif defined(__aarch64__)
  found.levels.push_back(SimdLevel::neon);
  found.sha256 = (getauxval(AT_HWCAP) & HWCAP_SHA2) != 0;
  found.carryless_multiply = (getauxval(AT_HWCAP) & HWCAP_PMULL) != 0;
#endif
  return found;
}

// CPUID traps to the hypervisor in a virtual machine, so it is asked once.
const Processor& processor() {
  static const Processor found = detect_processor();
  return found;
}

}  // namespace

std::string_view name_of(SimdLevel level) { return kNames.at(static_cast<std::size_t>(level)); }

std::optional<SimdLevel> simd_level_named(std::string_view name) {
  for (std::size_t i = 0; i < kNames.size(); ++i) {
    if (kNames[i] == name) return static_cast<SimdLevel>(i);
  }
  return std::nullopt;
}

std::vector<SimdLevel> supported_simd_levels() { return processor().levels; }

bool has_sha256_instructions(SimdLevel level) {
  return level != SimdLevel::portable && processor().sha256;
}

bool has_carryless_multiply(SimdLevel level) {
  return level != SimdLevel::portable && processor().carryless_multiply;
}

}  // namespace dragon::kernels
