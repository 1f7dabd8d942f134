#include "kernels/cuda/device.cuh"

namespace dragon::kernels::cuda {
namespace {

// A CRC is linear: each thread takes a leaf's remainder, moves it to the end of the message, and
// XORs it into the output.
__global__ void crc_leaves(Batch batch, crc::Variant variant) {
  const u32 leaf = thread_index();
  if (leaf >= batch.leaf_count) return;
  const u32 index = message_of_leaf(batch, leaf);
  const Message message = batch.messages[index];
  const crc::Tables& tables = batch.constants->crc[static_cast<u32>(variant)];
  const u8* const input = batch.data + message.start;
  u32 at = (leaf - message.first_leaf) * kLeafBytes;
  const u32 end = min(message.bytes, at + kLeafBytes);

  // The first leaf also applies the CRC's initial value and final XOR, both all ones.
  const u64 ones = at == 0 ? crc::all_ones(variant) : 0;
  u64 remainder = ones;
  for (; at + 64 <= end; at += 64) {
    u32 block[16];
    load_block(block, input + at);
    DRAGON_UNROLL
    for (size_t i = 0; i < 16; i += 2) {
      remainder = crc::absorb_word(tables, remainder, block[i] | u64{block[i + 1]} << 32);
    }
  }
  for (; at < end; ++at) remainder = crc::absorb_byte(tables, remainder, input[at]);
  remainder =
      crc::shift_bytes(tables, crc::polynomial(variant), remainder, message.bytes - end) ^ ones;

  const u64 big_endian = swap_bytes(remainder) >> (64 - 8 * crc::digest_bytes(variant));
  atomicXor(&batch.outputs[index].words[0], static_cast<u32>(big_endian));
  if (big_endian >> 32 != 0)
    atomicXor(&batch.outputs[index].words[1], static_cast<u32>(big_endian >> 32));
}

void launch_crc(crc::Variant variant, const Batch& batch, cudaStream_t stream) {
  check(cudaMemsetAsync(batch.outputs, 0, batch.message_count * sizeof(Output), stream),
        "clearing device memory");
  launch(crc_leaves, batch.leaf_count, stream, batch, variant);
}

}  // namespace

void launch_crc32(const Batch& batch, cudaStream_t stream) {
  launch_crc(crc::Variant::crc32, batch, stream);
}

void launch_crc32c(const Batch& batch, cudaStream_t stream) {
  launch_crc(crc::Variant::crc32c, batch, stream);
}

void launch_crc64nvme(const Batch& batch, cudaStream_t stream) {
  launch_crc(crc::Variant::crc64nvme, batch, stream);
}

}  // namespace dragon::kernels::cuda
