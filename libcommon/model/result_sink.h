// The results of hashing a file, and the interface of their consumers: a manifest, a listing, an
// index. One thread calls a sink, file by file in input order. An exception from it ends the job.
#pragma once

#include <algorithm>
#include <array>
#include <span>
#include <string_view>
#include <variant>
#include <vector>

#include "kernels/algorithm.h"
#include "model/input_error.h"
#include "model/submission.h"

namespace dragon {

struct Digest {
  bool operator==(const Digest&) const = default;
  std::span<const u8> bytes() const { return std::span(storage).first(size); }

  Digest reversed() const {
    Digest other = *this;
    std::ranges::reverse_copy(bytes(), other.storage.begin());
    return other;
  }

  std::array<u8, kernels::kDigestBytesMax> storage{};
  size_t size = 0;
  u64 s3_parts = 0;  // 0 unless the file would be uploaded in parts.
};

// Consecutive chunks of one digest spec.
struct ChunkRun {
  size_t spec = 0;
  u64 offset = 0;
  std::vector<u32> lengths;
  std::vector<u8> digests;
};

struct FileDigests {
  u64 size = 0;
  std::vector<Digest> by_spec;  // The digest is empty for a spec that lists chunks.
};

// A file with many chunks has several of these. Only the last has digests or an error.
struct FileResult {
  const FileDigests* digests() const { return std::get_if<FileDigests>(&outcome); }
  const InputError* error() const { return std::get_if<InputError>(&outcome); }
  bool is_last() const { return !std::holds_alternative<std::monostate>(outcome); }

  Submission submission;  // If the file had changed and was read again, `file` is its new state.
  std::vector<ChunkRun> runs;
  std::variant<std::monostate, FileDigests, InputError> outcome{};
  std::string note{};  // For a tool that handles a result in two steps: see Run::on_arrival.
};

class ResultSink {
 public:
  virtual ~ResultSink() = default;

  void operator()(const FileResult& result) {
    const File& file = *result.submission.file;
    for (const ChunkRun& run : result.runs) chunks(file, run);
    if (const FileDigests* digests = result.digests()) file_done(file, *digests);
    if (const InputError* error = result.error()) file_failed(file, *error);
  }

  // Provisional, until file_done() follows.
  virtual void chunks(const File& file, const ChunkRun& run) = 0;
  virtual void file_done(const File& file, const FileDigests& digests) = 0;
  virtual void file_failed(const File& file, const InputError& error) = 0;
};

}  // namespace dragon
