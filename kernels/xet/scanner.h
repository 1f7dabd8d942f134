// Finds the cuts of Xet's content-defined chunks in bytes that arrive in pieces of any size.
// Belongs to one thread.
#pragma once

#include "kernels/fastcdc/scanner.h"

namespace dragon::kernels::xet {

constexpr u32 kChunkBytesMin = 8U << 10;
constexpr u32 kChunkBytesAverage = 64U << 10;
constexpr u32 kChunkBytesMax = 128U << 10;

class Scanner {
 public:
  // The end of the input is not reported as a cut.
  fastcdc::Scanner::Step advance(std::span<const u8> bytes);

 private:
  u64 hash_ = 0;
  size_t length_ = 0;  // Of the current chunk, so far.
};

}  // namespace dragon::kernels::xet
