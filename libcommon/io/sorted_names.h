// One directory's names in byte order, however many there are: when they outgrow their share of
// memory, sorted runs go to disk and are merged from there. One thread at a time may use it.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/limits.h"
#include "io/spill_file.h"

namespace dragon {

// Read at a time from each sorted run on disk.
constexpr size_t kSortRunBufferBytes = 16 * kKiB;

class SortedNames {
 public:
  // Several may share one spill file, as a stack.
  SortedNames(SpillFile& spill, size_t bytes_max)
      : spill_(&spill), spill_start_(spill.size()), bytes_max_(bytes_max) {}

  void add(std::string_view name);
  // Between the last add() and the first next().
  void sort();
  std::optional<std::string> next();

  size_t bytes_held() const;

 private:
  struct Run {
    u64 offset;
    u64 end;
    std::string buffer{};
    size_t used = 0;
    std::string name{};
  };

  std::string_view name_at(u32 start) const { return text_.c_str() + start; }
  void sort_in_memory();
  void spill_run();
  bool advance(Run& run) const;

  SpillFile* spill_;
  u64 spill_start_;
  size_t bytes_max_;
  std::string text_;  // Names, each ended by a NUL.
  std::vector<u32> starts_;
  size_t taken_ = 0;
  std::vector<Run> runs_;  // A heap, with the least name in front.
};

}  // namespace dragon
