// FastCDC in its 2020 form with normalisation level 1, with the same cuts as the `fastcdc` crate.
#pragma once

#include "kernels/word.h"

namespace dragon::kernels::fastcdc {

constexpr u32 kAverageMin = 1U << 10;
constexpr u32 kAverageMax = 1U << 22;

// No mask has a bit above 47, so a cut depends on this many bytes and no more.
constexpr u32 kWindowBytes = 48;

struct Parameters {
  u32 minimum;
  u32 average;
  u32 maximum;
  u64 strict_mask;  // Below the average length.
  u64 loose_mask;
};

// `average` is a power of two from kAverageMin to kAverageMax.
Parameters parameters_for(u32 average);

// 256 values: for each byte, the start of the MD5 of 64 copies of it.
const u64* gear_table();

}  // namespace dragon::kernels::fastcdc
