// Where the results of a run go: a manifest, a listing, an index. The pipeline's thread calls it,
// file by file in input order, and an exception from it ends the run.
#pragma once

#include <array>
#include <span>
#include <string_view>
#include <vector>

#include "kernels/algorithm.h"
#include "model/file.h"
#include "model/input_error.h"

namespace dragon {

struct Digest {
  bool operator==(const Digest&) const = default;
  std::span<const u8> bytes() const { return std::span(storage).first(size); }

  std::array<u8, kernels::kDigestBytesMax> storage{};
  size_t size = 0;
  u64 s3_parts = 0;  // 0 unless the file would be uploaded in parts.
};

// Consecutive chunks of one measure.
struct ChunkRun {
  size_t spec = 0;
  u64 offset = 0;
  std::vector<u32> lengths;
  std::vector<u8> digests;
};

struct FileDigests {
  u64 size = 0;
  std::vector<Digest> by_spec;  // Empty digests for the measures that list chunks.
};

class ResultSink {
 public:
  virtual ~ResultSink() = default;

  // Provisional, until file_done() follows.
  virtual void chunks(const File& file, const ChunkRun& run) = 0;
  virtual void file_done(const File& file, const FileDigests& digests) = 0;
  virtual void file_failed(const File& file, const InputError& error) = 0;
};

}  // namespace dragon
