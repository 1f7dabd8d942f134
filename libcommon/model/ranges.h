// The byte ranges in which a file differs, gathered in order.
#pragma once

#include <string>
#include <vector>

#include "kernels/word.h"

namespace dragon {

class ByteRanges {
 public:
  void add(u64 begin, u64 end) {
    constexpr size_t kRangesMax = 32;
    if (!ranges_.empty() && (begin <= ranges_.back().second || ranges_.size() == kRangesMax)) {
      is_coarse_ |= begin > ranges_.back().second;
      ranges_.back().second = std::max(end, ranges_.back().second);
    } else {
      ranges_.emplace_back(begin, end);
    }
  }

  bool empty() const { return ranges_.empty(); }

  // The last byte of each is included: `bytes 0-4095, 8192-12287`.
  std::string text() const {
    std::string text = "bytes";
    for (size_t i = 0; i < ranges_.size(); ++i) {
      text += (i == 0                                  ? " "
               : is_coarse_ && i + 1 == ranges_.size() ? ", and more within "
                                                       : ", ") +
              std::to_string(ranges_[i].first) + "-" + std::to_string(ranges_[i].second - 1);
    }
    return text;
  }

 private:
  std::vector<std::pair<u64, u64>> ranges_;
  bool is_coarse_ = false;
};

}  // namespace dragon
