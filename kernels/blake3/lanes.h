// BLAKE3 nodes, one to a SIMD lane. The nodes of a call may come from any mix of messages.
#pragma once

#include "kernels/blake3/mode.h"
#include "kernels/lanes/simd_level.h"

namespace dragon::kernels::blake3 {

// A leaf's bytes, or a parent's two chaining values. An output may overwrite the input of its own
// node or of an earlier one.
struct NodeJob {
  const u8* input;
  u8* output;
  u64 counter;
  u32 bytes;
  u32 root;  // kRoot or 0
};

struct LaneKernels {
  void (*full_leaves)(const Mode& mode, const NodeJob* jobs, size_t count);
  // Adjacent jobs share a vector until the longest is done, so sort these by length.
  void (*short_leaves)(const Mode& mode, const NodeJob* jobs, size_t count);
  void (*parents)(const Mode& mode, const NodeJob* jobs, size_t count);
};

template <SimdLevel Level>
LaneKernels lane_kernels();

}  // namespace dragon::kernels::blake3
