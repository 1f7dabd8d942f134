// What a manifest says that one file should be.
#pragma once

#include <mutex>

#include "formats/manifest/line_formats.h"
#include "formats/manifest/manifest_index.h"
#include "io/spill_file.h"

namespace dragon {

// One digest, and the algorithms that it could be in, the likeliest first.
struct ExpectedDigest {
  // What to compute for one of its names. An S3 digest may need several sizes of part.
  std::vector<DigestSpec> specs_for(std::string_view name) const;

  Digest digest;
  std::vector<std::string_view> names;
  bool is_guess = false;
  bool is_hinted = false;         // The manifest's file name suggests names[0].
  std::vector<u64> part_sizes{};  // If it has two or more S3 parts, the sizes that they may have.
};

struct Chunk {
  u64 offset;
  u64 length;
  std::array<u8, kernels::kDigestBytesMax> digest;
};

// A listing's chunks, which can outgrow memory. One thread may add while another reads.
class ChunkStore {
 public:
  // Returns its index.
  u64 add(const Chunk& chunk);
  // Returns from 1 to `count_max` chunks, starting at index `first`.
  std::vector<Chunk> read(u64 first, u64 count_max) const;
  u64 size() const { return size_; }

 private:
  static constexpr size_t kBatch = 4096;

  mutable std::mutex mutex_;
  SpillFile spill_;
  std::vector<Chunk> newest_;
  u64 size_ = 0;
};

struct ExpectedChunks {
  DigestSpec spec;
  u64 first = 0;
  u64 count = 0;
};

// What the lines of one manifest have in common.
struct Manifest {
  Manifest(std::vector<std::string> wanted, std::shared_ptr<InputFile> file,
           ManifestIndex::Format format, const Cancellation& cancellation)
      : algorithms(std::move(wanted)), index(std::move(file), std::move(format), cancellation) {}

  // From -a, or else from the manifest's file name. Unless this is empty, each file should have a
  // digest in one of them.
  std::vector<std::string> algorithms;
  ManifestIndex index;
  bool lists_objects = false;
};

struct Expectation {
  std::shared_ptr<Manifest> manifest;
  std::string name;  // As the manifest has it,
  std::string path;  // and where the file is looked for.
  std::vector<ExpectedDigest> digests{};
  std::optional<ExpectedChunks> chunks{};
  bool may_be_cut = false;  // Its line is unterminated, so the name may be truncated.
};

}  // namespace dragon
