#include "kernels/blake3/lanes.h"

#include <cstddef>

#include "kernels/lanes/words.h"

namespace dragon::kernels::blake3 {
namespace {

using Word = Words<>;
constexpr size_t kLanes = Word::kLanes;
constexpr u32 kLeafBlocks = kLeafBytes / kBlockBytes;

// One vector's worth of jobs. Unused lanes repeat the last job.
struct Group {
  DRAGON_INLINE Group(const NodeJob* jobs, size_t count) {
    DRAGON_UNROLL
    for (size_t lane = 0; lane < kLanes; ++lane) {
      job[lane] = &jobs[lane < count ? lane : count - 1];
      input[lane] = job[lane]->input;
      output[lane] = job[lane]->output;
    }
    Word numbers[4];
    load_transposed(numbers, job, offsetof(NodeJob, counter));
    counter_low = numbers[0];
    counter_high = numbers[1];
    root = numbers[3];
  }

  const NodeJob* job[kLanes];
  const u8* input[kLanes];
  u8* output[kLanes];
  Word counter_low;
  Word counter_high;
  Word root;
};
static_assert(offsetof(NodeJob, root) == offsetof(NodeJob, counter) + 3 * sizeof(u32));

// Prefetches a block for each lane, a few in each round: all at once would exhaust the CPU's line
// fill buffers and stall it.
struct Prefetch {
  DRAGON_INLINE void operator()(size_t round) const {
    DRAGON_UNROLL
    for (size_t i = round * kLanes / kRounds; i < (round + 1) * kLanes / kRounds; ++i)
      __builtin_prefetch(from + i * kBlockBytes);
  }

  const u8* from;
};

void full_leaves(const Mode& mode, const Group& group) {
  // Leaves usually follow one another, so this is where the next group will be.
  const u8* const next = group.input[0] + kLanes * kLeafBytes;
  Word cv[8];
  mode.start(cv);
  for (size_t block = 0; block < kLeafBlocks; ++block) {
    Word m[16];
    load_block(m, group.input, block * kBlockBytes);
    Word flags = mode.flags | (block == 0 ? kLeafStart : 0);
    if (block == kLeafBlocks - 1) flags = group.root | (mode.flags | kLeafEnd);
    compress<Word>(cv, m, group.counter_low, group.counter_high, kBlockBytes, flags,
                   Prefetch{next + block * kLanes * kBlockBytes});
  }
  store_transposed(cv, group.output);
}

void short_leaves(const Mode& mode, const Group& group) {
  // Each lane's last block is padded in a copy, which also feeds the lane once it has finished.
  u8 last_block[kLanes][kBlockBytes] = {};
  u32 last_offset[kLanes];
  u32 offset_max = 0;
  for (size_t lane = 0; lane < kLanes; ++lane) {
    const u32 bytes = group.job[lane]->bytes;
    const u32 offset = bytes == 0 ? 0 : (bytes - 1) / kBlockBytes * kBlockBytes;
    if (bytes != 0) std::memcpy(last_block[lane], group.input[lane] + offset, bytes - offset);
    last_offset[lane] = offset;
    if (offset > offset_max) offset_max = offset;
  }

  Word cv[8];
  mode.start(cv);
  for (u32 offset = 0; offset <= offset_max; offset += kBlockBytes) {
    const u8* input[kLanes];
    u32 block_bytes[kLanes];
    u32 flags[kLanes];
    u32 running[kLanes];
    for (size_t lane = 0; lane < kLanes; ++lane) {
      const bool more = offset < last_offset[lane];
      input[lane] = more ? group.input[lane] + offset : last_block[lane];
      block_bytes[lane] = more ? kBlockBytes : group.job[lane]->bytes - last_offset[lane];
      flags[lane] = mode.flags | (offset == 0 ? kLeafStart : 0) |
                    (more ? 0 : kLeafEnd | group.job[lane]->root);
      running[lane] = offset <= last_offset[lane] ? ~0U : 0;
    }
    Word m[16];
    load_block(m, input, 0);
    Word next[8] = {cv[0], cv[1], cv[2], cv[3], cv[4], cv[5], cv[6], cv[7]};
    compress<Word>(next, m, group.counter_low, group.counter_high, Word::load(block_bytes),
                   Word::load(flags));
    const Word mask = Word::load(running);
    DRAGON_UNROLL
    for (size_t i = 0; i < 8; ++i) cv[i] = cv[i] ^ ((cv[i] ^ next[i]) & mask);
  }
  store_transposed(cv, group.output);
}

void parents(const Mode& mode, const Group& group) {
  Word cv[8];
  mode.start(cv);
  Word m[16];
  load_block(m, group.input, 0);
  compress<Word>(cv, m, 0, 0, kBlockBytes, group.root | (mode.flags | kParent));
  store_transposed(cv, group.output);
}

template <void (*Kernel)(const Mode&, const Group&)>
void in_groups(const Mode& mode, const NodeJob* jobs, size_t count) {
  for (size_t first = 0; first < count; first += kLanes) {
    // Most groups are full, and a constant count makes the constructor much faster.
    Kernel(mode, count - first >= kLanes ? Group(jobs + first, kLanes)
                                         : Group(jobs + first, count - first));
  }
}

}  // namespace

template <SimdLevel Level>
LaneKernels lane_kernels() {
  return {in_groups<full_leaves>, in_groups<short_leaves>, in_groups<parents>};
}
template LaneKernels lane_kernels<kLevel>();

}  // namespace dragon::kernels::blake3
