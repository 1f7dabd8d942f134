#include "model/ranges.h"

#include <fmt/format.h>

#include <algorithm>

namespace dragon {

void ByteRanges::add(u64 begin, u64 end) {
  if (!ranges_.empty() && begin <= ranges_.back().end) {
    ranges_.back().end = std::max(end, ranges_.back().end);
  } else {
    ranges_.push_back({begin, end});
  }
}

std::optional<ByteRange> ByteRanges::first_from(u64 offset) const {
  const auto range = std::ranges::upper_bound(ranges_, offset, {}, &ByteRange::end);
  if (range == ranges_.end()) return {};
  return ByteRange{std::max(range->begin, offset), range->end};
}

std::string ByteRanges::text() const {
  constexpr size_t kPrintedMax = 32;
  std::string text = "bytes";
  for (size_t i = 0; i < std::min(ranges_.size(), kPrintedMax); ++i) {
    const bool stands_for_rest = i + 1 == kPrintedMax && ranges_.size() > kPrintedMax;
    text += fmt::format("{}{} {}-{}", i == 0 ? "" : ",", stands_for_rest ? " and more within" : "",
                        ranges_[i].begin, (stands_for_rest ? ranges_.back() : ranges_[i]).end - 1);
  }
  return text;
}

}  // namespace dragon
