// The files that an audit is to read: the urgent ones, and then the others from the longest
// unverified on. It spills to $TMPDIR. One thread adds all the files, and after sort() another may
// take them.
#pragma once

#include <deque>

#include "tools/audit/settings.h"

namespace dragon::audit {

class ReadQueue final : public OperandSource {
 public:
  explicit ReadQueue(const Context& context) : context_(context) {}

  // `listed` saves a second stat, and may be null.
  void add(const Entry& entry, const File* listed);
  void sort() { records_.sort(); }

  std::optional<Operand> next_operand() override;
  // For Run::next_recipe.
  RecipePtr next_recipe();
  bool is_on_one_device() const override { return !may_have_several_devices_; }

  u64 urgent_files() const { return urgent_files_; }
  u64 old_files() const { return old_files_; }
  u64 bytes() const { return bytes_; }
  // Including those of a second reading.
  const AlgorithmSet& algorithms() const { return algorithms_; }

 private:
  u64 recipe_index_of(const Entry& entry);

  const Context& context_;
  SpillFile spill_;
  SortedNames records_{spill_, limits::kSortBytesMax};
  std::vector<RecipePtr> recipes_{context_.ledger.recipe()};
  std::deque<u64> taken_recipes_;  // Of the operands that next_recipe() has not come to.
  AlgorithmSet algorithms_ = algorithms_of(*recipes_[0]);
  u64 urgent_files_ = 0;
  u64 old_files_ = 0;
  u64 bytes_ = 0;
  std::optional<u64> device_;
  bool may_have_several_devices_ = false;
};

}  // namespace dragon::audit
