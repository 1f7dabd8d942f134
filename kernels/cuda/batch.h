// What the host gives the device kernels. Every pointer here is to device memory.
#pragma once

#include <cuda_runtime.h>

#include "kernels/algorithm_table.h"
#include "kernels/crc/polynomial.h"
#include "kernels/fastcdc/parameters.h"
#include "kernels/word.h"
#include "kernels/xxh3/lanes.h"

namespace dragon::kernels::cuda {

// Kernels load whole aligned words, so they read up to this far past the end of a message.
constexpr size_t kOverreadBytes = 128;

// BLAKE3 and the CRCs give each leaf of this size to a thread; the others give it a whole message.
constexpr u32 kLeafBytes = 1024;

DRAGON_INLINE constexpr u32 leaves_in(u32 bytes) {
  return bytes == 0 ? 1 : divide_up(bytes, kLeafBytes);
}

struct Message {
  u64 leaf_counter;  // BLAKE3: the index of the first leaf within its file or chunk.
  u32 start;         // In Batch::data, at any alignment.
  u32 bytes;
  u32 first_leaf;  // The sum of leaves_in() over the messages before this one.
  u32 whole;       // BLAKE3: 0 for a subtree, which yields a chaining value and not a digest.
};

// A digest, in its usual byte order and padded, or a chaining value.
struct alignas(16) Output {
  u32 words[8];
};

struct Constants {
  u64 xxh3_secret[xxh3::kSecretBytes / 8 + 1];  // One word more, for loads that are not aligned.
  u64 gear[256];
  crc::Tables crc[crc::kVariantCount];
};

struct Batch {
  const u8* data;  // Aligned to 16 bytes.
  const Message* messages;
  Output* outputs;  // One for each message.
  Output* scratch;  // One for each leaf.
  const Constants* constants;
  u32 message_count;
  u32 leaf_count;
  u32 leaves_max;  // In one message.
};

// The FastCDC kernels keep a byte of flags for each cell of this size.
constexpr u32 kCellBytes = 64;
// Added to a chunk's length if all its bytes are zero.
constexpr u32 kChunkIsBlank = 1U << 31;

// Asks for the content-defined chunks that follow one another from `start`, until one ends at
// `stop` or later. The three positions are in ChunkBatch::data.
struct ChunkSearch {
  u32 start;
  u32 stop;
  u32 end;          // Of the file, or at least a longest chunk past `stop`.
  u32 first_chunk;  // Where in ChunkBatch::chunks their lengths go. A zero follows them.
};

struct ChunkBatch {
  const u8* data;  // Aligned to 16 bytes.
  u8* cells;       // Aligned and padded to 8 bytes.
  const ChunkSearch* searches;
  u32* chunks;
  const Constants* constants;
  fastcdc::Parameters parameters;
  u32 cell_count;
  u32 search_count;
};

// Each of these queues kernels on `stream` and returns without waiting.
void launch_fastcdc_cells(const ChunkBatch& batch, cudaStream_t stream);
void launch_fastcdc_chunks(const ChunkBatch& batch, cudaStream_t stream);  // After the cells.
#define DRAGON_ROW(name) void launch_##name(const Batch& batch, cudaStream_t stream);
#define DRAGON_NO_ROW(name)
DRAGON_ALGORITHMS(DRAGON_ROW, DRAGON_NO_ROW)
#undef DRAGON_NO_ROW
#undef DRAGON_ROW

}  // namespace dragon::kernels::cuda
