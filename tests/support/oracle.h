// Slow, simple reference implementations that share no code with the kernels, and seeded test data.
#pragma once

#include <random>
#include <span>
#include <string>
#include <vector>

#include "kernels/algorithm.h"

namespace dragon::test {

using Bytes = std::vector<u8>;
using Random = std::mt19937_64;

inline u64 between(Random& random, u64 low, u64 high) { return low + random() % (high - low + 1); }

Bytes random_bytes(Random& random, size_t size);

// Random stretches among runs of zeros, runs of another byte, and a repeating pattern.
Bytes patchy_bytes(Random& random, size_t size);

// Up to `max`, and mostly within a few bytes of a power of two or of a multiple of one.
size_t awkward_length(Random& random, size_t max);

Bytes reference_digest(kernels::Algorithm algorithm, std::span<const u8> bytes);

// The chaining value of a BLAKE3 subtree whose first leaf is number `counter`.
Bytes reference_subtree(std::span<const u8> bytes, u64 counter);

std::vector<u32> reference_cuts(std::span<const u8> bytes, u32 average);

// The SIMD levels that this test program can run.
std::vector<kernels::SimdLevel> levels_under_test();

}  // namespace dragon::test
