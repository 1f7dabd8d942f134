// FastCDC in two steps. The first examines every byte in parallel, and flags the 64-byte cells in
// which a cut is possible. The second follows each search from cut to cut, which is serial, but
// needs to look only at the start of each chunk and at the flagged cells.
#include "kernels/cuda/device.cuh"

namespace dragon::kernels::cuda {
namespace {

static_assert(kCellBytes == 64, "a cell is one load_block()");
static_assert(kCellBytes >= fastcdc::kWindowBytes);
static_assert(fastcdc::kAverageMin / 4 + kCellBytes <= fastcdc::kAverageMin);

// A cell's flags: some position in it matches the strict mask, or the loose one, or is not zero.
constexpr u8 kMatchesStrict = 1;
constexpr u8 kMatchesLoose = 2;
constexpr u8 kHasData = 4;

// Each thread first fills its window from the cell before, so longer runs repeat less.
constexpr u32 kCellsPerThread = 4;

__global__ void fastcdc_cells(ChunkBatch batch) {
  const u32 first = thread_index() * kCellsPerThread;
  if (first >= batch.cell_count) return;
  const u32 end = min(batch.cell_count, first + kCellsPerThread);
  u64 hash = 0;
  for (u32 cell = first == 0 ? 0 : first - 1; cell < end; ++cell) {
    u32 block[16];
    load_block(block, batch.data + size_t{cell} * kCellBytes);
    bool strict = false;
    bool loose = false;
    u32 bits = 0;
    DRAGON_UNROLL
    for (size_t i = 0; i < kCellBytes; ++i) {
      hash = 2 * hash + batch.constants->gear[(block[i / 4] >> (8 * (i % 4))) & 0xff];
      strict |= (hash & batch.parameters.strict_mask) == 0;
      loose |= (hash & batch.parameters.loose_mask) == 0;
      bits |= block[i / 4];
    }
    if (cell >= first) {
      batch.cells[cell] =
          (strict ? kMatchesStrict : 0) | (loose ? kMatchesLoose : 0) | (bits != 0 ? kHasData : 0);
    }
  }
}

__device__ __forceinline__ u32 lowest_bit(u64 bits) {
  return static_cast<u32>(__ffsll(static_cast<long long>(bits)) - 1);
}

// Rolls `hash` over the 64 bytes at `at`. Returns a bit for each position that matches `mask`.
__device__ __forceinline__ u64 matches_in_block(const ChunkBatch& batch, u32 at, u64 mask,
                                                u64& hash) {
  u32 block[16];
  load_block(block, batch.data + at);
  u64 matches = 0;
  DRAGON_UNROLL
  for (size_t i = 0; i < kCellBytes; ++i) {
    hash = 2 * hash + batch.constants->gear[(block[i / 4] >> (8 * (i % 4))) & 0xff];
    matches |= (hash & mask) == 0 ? u64{1} << i : 0;
  }
  return matches;
}

// The first cell from `cell` on that has `flag`, or else `end`. It tests eight cells at a time.
__device__ __forceinline__ u32 next_flagged(const ChunkBatch& batch, u32 cell, u32 end, u8 flag) {
  const auto* words = reinterpret_cast<const unsigned long long*>(batch.cells);
  for (; cell < end; cell += 8 - cell % 8) {
    const u64 flags = (__ldg(words + cell / 8) & flag * 0x0101010101010101U) >> (8 * (cell % 8));
    if (flags != 0) return min(end, cell + lowest_bit(flags) / 8);
  }
  return end;
}

// The first position from `from` on that matches `mask`, or else `to`. The hash's window must be
// full at `from`, since the flags were computed with full windows.
__device__ __forceinline__ u32 first_match(const ChunkBatch& batch, u32 from, u32 to, u64 mask,
                                           u8 flag) {
  const u32 end = divide_up(to, kCellBytes);
  for (u32 cell = from / kCellBytes; (cell = next_flagged(batch, cell, end, flag)) != end; ++cell) {
    const u32 at = cell * kCellBytes;
    u64 hash = 0;
    matches_in_block(batch, at - kCellBytes, mask, hash);
    u64 matches = matches_in_block(batch, at, mask, hash);
    if (at < from) matches &= ~u64{0} << (from - at);
    if (matches != 0) return min(to, at + lowest_bit(matches));
  }
  return to;
}

// Where the chunk that begins at `start` ends, if the data goes on until `end`.
__device__ __forceinline__ u32 chunk_end(const ChunkBatch& batch, u32 start, u32 end) {
  const fastcdc::Parameters& parameters = batch.parameters;
  const u32 longest = min(end - start, parameters.maximum);
  // The reference takes two bytes at a time, and so never examines an unpaired last byte.
  const u32 limit = start + (longest & ~1U);
  const u32 first = start + parameters.minimum;
  const u32 average = min(limit, start + parameters.average);
  if (first >= limit) return start + longest;

  // The hash starts from zero at the minimum length, so the flags do not apply there.
  u64 hash = 0;
  const u64 matches = matches_in_block(batch, first, parameters.strict_mask, hash);
  u32 cut = matches != 0 ? first + lowest_bit(matches)
                         : first_match(batch, first + kCellBytes, average, parameters.strict_mask,
                                       kMatchesStrict);
  if (cut == average && average < limit)
    cut = first_match(batch, average, limit, parameters.loose_mask, kMatchesLoose);
  return cut < limit ? cut : start + longest;
}

__device__ __forceinline__ bool is_blank(const ChunkBatch& batch, u32 start, u32 end) {
  const u32 first_cell = divide_up(start, kCellBytes);
  const u32 end_cell = end / kCellBytes;
  if (next_flagged(batch, first_cell, end_cell, kHasData) != end_cell) return false;
  u32 bits = 0;
  for (u32 at = start; at < end; ++at) {
    if (at == first_cell * kCellBytes && first_cell < end_cell) at = end_cell * kCellBytes;
    if (at < end) bits |= batch.data[at];
  }
  return bits == 0;
}

__global__ void fastcdc_chunks(ChunkBatch batch) {
  if (thread_index() >= batch.search_count) return;
  const ChunkSearch search = batch.searches[thread_index()];
  u32* chunk = batch.chunks + search.first_chunk;
  for (u32 start = search.start; start < search.stop;) {
    const u32 end = chunk_end(batch, start, search.end);
    *chunk++ = (end - start) | (is_blank(batch, start, end) ? kChunkIsBlank : 0);
    start = end;
  }
  *chunk = 0;
}

}  // namespace

void launch_fastcdc_cells(const ChunkBatch& batch, cudaStream_t stream) {
  launch(fastcdc_cells, divide_up(batch.cell_count, kCellsPerThread), stream, batch);
}

void launch_fastcdc_chunks(const ChunkBatch& batch, cudaStream_t stream) {
  launch(fastcdc_chunks, batch.search_count, stream, batch);
}

}  // namespace dragon::kernels::cuda
