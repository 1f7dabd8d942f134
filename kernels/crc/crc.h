// CRC-32, CRC-32C and CRC-64/NVME. No packaged library has the last, and the kernel written for it
// takes any reflected polynomial, so it serves all three.
#pragma once

#include "kernels/algorithm.h"
#include "kernels/crc/fold.h"
#include "kernels/crc/polynomial.h"

namespace dragon::kernels::crc {

using FoldKernel = decltype(&fold<128>);

// The kernels that this processor runs at `level`, the best last. Null stands for tables alone.
std::vector<FoldKernel> fold_kernels(SimdLevel level);

// Constant once made, so threads can share it.
class Calculator {
 public:
  Calculator(Variant variant, FoldKernel kernel);

  // The CRC of a message that goes on with `bytes`, given the CRC so far (0 at its start).
  u64 extend(u64 crc, std::span<const u8> bytes) const;

 private:
  Variant variant_;
  FoldKernel kernel_;
  FoldConstants constants_;
};

void merge(Variant variant, Fragment& fragment, const Fragment& next);

// Digests are big-endian, as every tool and object store shows them.
void write_digest(Variant variant, u64 crc, u8* digest);
u64 read_digest(Variant variant, const u8* digest);

}  // namespace dragon::kernels::crc
