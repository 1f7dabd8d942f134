#include "kernels/blake3/rounds.h"
#include "kernels/cuda/device.cuh"

namespace dragon::kernels::cuda {
namespace {

static_assert(kLeafBytes == blake3::kLeafBytes);

// One launch of blake3_parents climbs three levels of every tree.
constexpr u32 kFanIn = 8;

__global__ void blake3_leaves(Batch batch) {
  const u32 leaf = thread_index();
  if (leaf >= batch.leaf_count) return;
  const u32 index = message_of_leaf(batch, leaf);
  const Message message = batch.messages[index];
  const u32 offset = (leaf - message.first_leaf) * kLeafBytes;
  const u64 counter = message.leaf_counter + (leaf - message.first_leaf);
  const bool alone = message.bytes <= kLeafBytes;

  Output cv;
  blake3::start(cv.words);
  const u8* input = batch.data + message.start + offset;
  u32 left = min(message.bytes - offset, kLeafBytes);
  u32 flags = blake3::kLeafStart;
  do {
    u32 block[16];
    load_block(block, input);
    const u32 bytes = min(left, blake3::kBlockBytes);
    if (bytes < blake3::kBlockBytes) truncate_block(block, bytes);
    input += bytes;
    left -= bytes;
    if (left == 0) flags |= blake3::kLeafEnd | (alone && message.whole != 0 ? blake3::kRoot : 0);
    blake3::compress<u32>(cv.words, block, static_cast<u32>(counter),
                          static_cast<u32>(counter >> 32), bytes, flags);
    flags = 0;
  } while (left != 0);
  (alone ? batch.outputs[index] : batch.scratch[leaf]) = cv;
}

// Each node lies in the scratch slot of its first leaf, and those of the current level are
// `spacing` slots apart. A node with no right sibling stays where it is, and so moves up unchanged.
__global__ void blake3_parents(Batch batch, u32 spacing) {
  const u32 leaf = thread_index();
  if (leaf >= batch.leaf_count) return;
  const u32 index = message_of_leaf(batch, leaf);
  const Message message = batch.messages[index];
  const u32 leaves = leaves_in(message.bytes);
  // A message's groups go to its first threads, so that the active threads share warps.
  const u64 group_start = u64{leaf - message.first_leaf} * spacing * kFanIn;
  if (group_start >= leaves) return;

  const auto first = static_cast<u32>(group_start);
  const u32 end = min(leaves, first + spacing * kFanIn);
  Output* const nodes = batch.scratch + message.first_leaf;
  for (u32 step = spacing; step < spacing * kFanIn; step *= 2) {
    const bool top = 2 * step >= leaves;
    for (u32 left = first; left + step < end; left += 2 * step) {
      const Output children[2] = {nodes[left], nodes[left + step]};
      u32 block[16];
      DRAGON_UNROLL
      for (size_t i = 0; i < 16; ++i) block[i] = children[i / 8].words[i % 8];
      Output cv;
      blake3::start(cv.words);
      blake3::compress<u32>(cv.words, block, 0, 0, blake3::kBlockBytes,
                            blake3::kParent | (top && message.whole != 0 ? blake3::kRoot : 0));
      (top ? batch.outputs[index] : nodes[left]) = cv;
    }
  }
}

}  // namespace

void launch_blake3(const Batch& batch, cudaStream_t stream) {
  launch(blake3_leaves, batch.leaf_count, stream, batch);
  for (u32 spacing = 1; spacing < batch.leaves_max; spacing *= kFanIn) {
    launch(blake3_parents, batch.leaf_count, stream, batch, spacing);
  }
}

}  // namespace dragon::kernels::cuda
