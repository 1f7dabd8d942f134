// One attempt at one file: takes its spans' results in any order, and yields digests and chunks.
#pragma once

#include <map>
#include <variant>

#include "engine/assemble/cdc_merger.h"
#include "engine/assemble/piece_merger.h"

namespace dragon {

// Bytes that a worker has hashed, and whose result was dropped.
struct UnusedWork {
  WorkerId worker;
  u64 bytes;
};

class FileAssembly {
 public:
  explicit FileAssembly(const Submission& submission);

  // Appends finished chunks to `runs`, and requests for rescans to `rescans`.
  void add(const Span& span, SpanResult result, std::optional<WorkerId> worker,
           std::vector<ChunkRun>& runs, std::vector<Rescan>& rescans);

  // Drops the results that wait for an earlier one, appends them to `dropped`, and says where
  // `attempt` must start.
  ResumePoint restart(FileAttempt attempt, std::vector<UnusedWork>& dropped);

  // Nothing before this offset will have to be read again.
  u64 finished_bytes() const;
  size_t bytes_held() const;

  bool complete() const { return size_ && finished_bytes() == *size_ && early_.empty(); }
  std::variant<FileDigests, InputError> finish();

 private:
  struct Early {
    u64 length;
    std::vector<Pieces> by_spec;
    std::optional<WorkerId> worker;
  };

  void join(u64 length, std::vector<Pieces> by_spec, std::vector<ChunkRun>& runs);
  void skip_unwanted_bytes();

  RecipePtr recipe_;
  RangesPtr ranges_;
  std::vector<std::variant<PieceMerger, CdcMerger>> mergers_;
  std::map<u64, Early> early_;  // By offset: results that came before their predecessors.
  size_t early_bytes_ = 0;
  u64 joined_bytes_ = 0;
  std::vector<std::optional<Partial>> states_;  // At `joined_bytes_`, as in Span.
  std::optional<u64> size_;
};

}  // namespace dragon
