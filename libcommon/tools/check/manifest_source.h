// Turns the manifests into the operands and recipes of one job, and keeps what is expected of each
// file until its result comes. It runs on the source's thread, except where noted.
#pragma once

#include <condition_variable>

#include "io/spill_queue.h"
#include "tools/check/algorithm_detector.h"
#include "tools/check/expectation_queue.h"
#include "tools/check/unlisted_file_finder.h"

namespace dragon::check {

struct ListedEntry {
  std::vector<ManifestEnd> ended_before;  // The manifests that ended since the file before.
  Expectation expected;
};

struct ListedRecipe {
  RecipePtr recipe;
};

class ManifestSource final : public OperandSource {
 public:
  ManifestSource(Expectations& expectations, UnlistedFileFinder& unlisted);

  // Reads ahead to the next file. Null at the end.
  const Expectation* peek();
  // The manifests that have ended since the last file.
  std::vector<ManifestEnd> take_ended() { return std::exchange(ended_, {}); }
  u64 file_count() const { return files_given_; }

  std::optional<Operand> next_operand() override;
  bool needs_results() override { return has_enough_ambiguous_files() || is_full_; }
  bool has_operands_at_hand() override { return expectations_.is_at_hand(); }
  void cancel() override;
  // For each operand in turn.
  RecipePtr next_recipe();

  // For the sink's thread, for each operand in turn.
  ListedEntry take_entry();
  // For the sink's thread.
  Recipe every_possible_algorithm(const Expectation& expected) const {
    return {detector_.possible(expected)};
  }
  // For the sink's thread, after each file. `matches` is empty if it did not match.
  void learn(std::span<const std::string_view> matches, bool was_guess_wrong);

 private:
  // While a line's algorithm is ambiguous, every candidate is computed. The first match resolves
  // it, so the source waits for results after 1 such file, then after 8, then 64, and so on.
  bool has_enough_ambiguous_files() const { return ambiguous_files_ >= ambiguous_files_max_; }

  ExpectationQueue expectations_;
  UnlistedFileFinder& unlisted_;
  RecipeCache recipes_;
  std::vector<ManifestEnd> ended_;
  SpillQueue<ListedRecipe> next_recipes_;
  size_t open_manifests_max_;
  bool is_full_ = false;  // No more files should be given until the results so far have come.
  u64 files_given_ = 0;
  u64 ambiguous_files_ = 0;  // Since the last wait for results.
  u64 ambiguous_files_max_ = 1;

  std::mutex mutex_;  // Guards the rest.
  std::condition_variable changed_;
  AlgorithmDetector detector_;
  SpillQueue<ListedEntry> entries_;
  size_t open_manifests_ = 0;  // Those that have ended, but are kept open by entries.
  u64 files_checked_ = 0;
  bool is_cancelled_ = false;
};

}  // namespace dragon::check
