// Compares one file's computed digests with those in the manifest. Belongs to the sink's thread.
#pragma once

#include "formats/manifest/expectation.h"
#include "model/ranges.h"

namespace dragon::check {

class Comparison final : public ResultSink {
 public:
  Comparison(const Expectation& expected, const Recipe& recipe, const ChunkStore& store)
      : expected_(expected), recipe_(recipe), store_(store), matches_(expected.digests.size()) {}

  void chunks(const File& file, const ChunkRun& run) override;
  void file_done(const File& file, const FileDigests& digests) override;
  void file_failed(const File& /*file*/, const InputError& error) override { failure_ = error; }

  const Expectation& expected() const { return expected_; }
  const std::optional<InputError>& failure() const { return failure_; }
  bool is_equal() const;
  // For each digest, the algorithm in which it matched. Empty if none did.
  const std::vector<std::string_view>& matches() const { return matches_; }
  const std::vector<DigestSpec>& matching_specs() const { return matching_specs_; }
  // Whether an XXH digest is the listed one with its bytes in reverse.
  bool is_reversed() const { return is_reversed_; }
  const ByteRanges& differences() const { return differences_; }

 private:
  const Chunk* next_expected();

  const Expectation& expected_;
  const Recipe& recipe_;
  const ChunkStore& store_;
  std::vector<std::string_view> matches_;
  std::vector<DigestSpec> matching_specs_;
  bool is_reversed_ = false;
  std::optional<InputError> failure_;
  ByteRanges differences_;
  u64 chunks_used_ = 0;
  u64 expected_end_ = 0;
  std::vector<Chunk> batch_;
  u64 batch_start_ = 0;
};

}  // namespace dragon::check
