// Byte ranges of one file, such as those that differ from a listing or those that are to be hashed.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "kernels/word.h"

namespace dragon {

struct ByteRange {
  bool operator==(const ByteRange&) const = default;
  u64 size() const { return end - begin; }

  u64 begin = 0;
  u64 end = 0;  // The first byte after it.
};

// Sorted, and neither overlapping nor touching.
class ByteRanges {
 public:
  // Ranges must be added in the order of their starts.
  void add(u64 begin, u64 end);

  const std::vector<ByteRange>& all() const { return ranges_; }
  bool empty() const { return ranges_.empty(); }
  // The first range, or the rest of one, that lies at or after `offset`.
  std::optional<ByteRange> first_from(u64 offset) const;
  bool overlaps(ByteRange other) const {
    const std::optional<ByteRange> next = first_from(other.begin);
    return next && next->begin < other.end;
  }

  // For a message: `bytes 0-4095, 8192-12287`, with inclusive ends. If there are more than 32
  // ranges, the 32nd and later ones are printed as one range that covers them.
  std::string text() const;

 private:
  std::vector<ByteRange> ranges_;
};

using RangesPtr = std::shared_ptr<const ByteRanges>;

}  // namespace dragon
