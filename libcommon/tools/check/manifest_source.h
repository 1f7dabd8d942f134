// Turns the manifests into the operands, recipes and cookies of one job. It runs on the source's
// thread, except where noted.
#pragma once

#include <condition_variable>

#include "tools/check/algorithm_detector.h"
#include "tools/check/expectations.h"
#include "tools/check/unlisted_file_finder.h"

namespace dragon::check {

// The cookie of each file.
struct ListedEntry {
  std::vector<ManifestEnd> ended_before;  // The manifests that ended since the file before.
  Expectation expected;
};

class ManifestSource final : public OperandSource {
 public:
  ManifestSource(Expectations& expectations, UnlistedFileFinder& unlisted, u64 part_bytes)
      : expectations_(expectations), unlisted_(unlisted), detector_(part_bytes) {}

  // Reads ahead to the next file. Null at the end.
  const Expectation* peek();
  // The manifests that have ended since the last file.
  std::vector<ManifestEnd> take_ended() { return std::exchange(ended_, {}); }
  u64 file_count() const { return files_given_; }

  std::optional<Operand> next_operand() override;
  // While a line's algorithm is ambiguous, every candidate is computed. The first match resolves
  // it, so the source waits for results after 1 such file, then after 8, then 64, and so on.
  bool needs_results() override { return ambiguous_files_ >= ambiguous_files_max_; }
  void cancel() override;
  // Sets the recipe and cookie. Submissions must come in the order of the operands.
  void prepare(Submission& submission);

  // For the sink's thread.
  Recipe every_possible_algorithm(const Expectation& expected) const {
    return {detector_.possible(expected)};
  }
  // For the sink's thread, after each file. `matches` is empty if it did not match.
  void learn(std::span<const std::string_view> matches, bool was_guess_wrong);

 private:
  Expectations& expectations_;
  UnlistedFileFinder& unlisted_;
  RecipeCache recipes_;
  std::vector<ManifestEnd> ended_;
  std::deque<std::pair<RecipePtr, std::any>> unprepared_;
  u64 files_given_ = 0;
  u64 ambiguous_files_ = 0;  // Since the last wait for results.
  u64 ambiguous_files_max_ = 1;

  std::mutex mutex_;  // Guards the rest.
  std::condition_variable changed_;
  AlgorithmDetector detector_;
  u64 files_checked_ = 0;
  bool is_cancelled_ = false;
};

}  // namespace dragon::check
