#include "base/spelling.h"

#include <algorithm>
#include <numeric>
#include <utility>

namespace dragon {
namespace {

// An edit adds, removes or replaces a letter, or swaps two neighbours.
size_t edit_distance(std::string_view a, std::string_view b) {
  std::vector<size_t> two_above(b.size() + 1), above(b.size() + 1), row(b.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (size_t i = 1; i <= a.size(); ++i) {
    std::swap(two_above, above);
    std::swap(above, row);
    row[0] = i;
    for (size_t j = 1; j <= b.size(); ++j) {
      row[j] =
          std::min({above[j] + 1, row[j - 1] + 1, above[j - 1] + (a[i - 1] == b[j - 1] ? 0 : 1)});
      if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1])
        row[j] = std::min(row[j], two_above[j - 2] + 1);
    }
  }
  return row.back();
}

}  // namespace

std::string_view nearest_to(std::string_view typed, const std::vector<std::string_view>& names) {
  return std::ranges::min(names, {}, [&](std::string_view name) {
    return std::pair(!name.starts_with(typed), edit_distance(typed, name));
  });
}

}  // namespace dragon
