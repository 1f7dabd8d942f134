// The files that an audit is to read, in order of urgency. It spills to $TMPDIR. One thread adds
// all the files, and after sort() another may take them.
#pragma once

#include "engine/sources/file_source.h"

namespace dragon::audit {

class ReadQueue final : public OperandSource {
 public:
  // Every path starts with `prefix`.
  explicit ReadQueue(std::string prefix) : prefix_(std::move(prefix)) {}

  // Files come out by `rank`, which is not negative, and then by path.
  void add(const File& file, i64 rank);
  void sort() { records_.sort(); }
  std::optional<Operand> next_operand() override;
  bool is_on_one_device() const override { return !has_several_devices_; }

  u64 bytes() const { return bytes_; }

 private:
  std::string prefix_;
  SpillFile spill_;
  SortedNames records_{spill_, limits::kSortBytesMax};
  u64 bytes_ = 0;
  std::optional<u64> device_;
  bool has_several_devices_ = false;
};

}  // namespace dragon::audit
