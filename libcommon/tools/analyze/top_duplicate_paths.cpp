#include "tools/analyze/top_duplicate_paths.h"

#include <algorithm>

#include "io/paths.h"

namespace dragon::analyze {
namespace {

constexpr size_t kTopPathsShown = 10;
constexpr size_t kTopPathsKept = 256;
// Deeper directories count as part of the one at this depth.
constexpr size_t kTopPathDepthMax = 64;

void rank(std::vector<DuplicatePath>& top, const std::string& path, u64 bytes,
          u64 duplicate_bytes) {
  const auto place = std::ranges::upper_bound(top, duplicate_bytes, std::greater(),
                                              &DuplicatePath::duplicate_bytes);
  if (duplicate_bytes == 0 || place - top.begin() == kTopPathsShown) return;
  top.insert(place, {path, bytes, duplicate_bytes});
  if (top.size() > kTopPathsShown) top.pop_back();
}

}  // namespace

void TopDuplicatePaths::add(const std::string& path, u64 bytes, u64 duplicate_bytes) {
  rank(files_, path, bytes, duplicate_bytes);
  while (!levels_.empty() &&
         !is_beneath(path, std::string_view(path_).substr(0, levels_.back().path_bytes)))
    leave_directory();
  path_ = path;
  for (size_t slash = levels_.empty() ? 0 : levels_.back().path_bytes;
       levels_.size() < kTopPathDepthMax &&
       (slash = path.find('/', slash + 1)) != std::string::npos;)
    levels_.push_back({slash});
  if (levels_.empty()) return;
  levels_.back().sums.bytes += bytes;
  levels_.back().sums.duplicate_bytes += duplicate_bytes;
}

std::vector<DuplicatePath> TopDuplicatePaths::directories() {
  while (!levels_.empty()) leave_directory();
  std::vector<DuplicatePath> top;
  for (const auto& [path, sums] : directories_) rank(top, path, sums.bytes, sums.duplicate_bytes);
  return top;
}

void TopDuplicatePaths::leave_directory() {
  const auto [path_bytes, sums] = levels_.back();
  levels_.pop_back();
  if (!levels_.empty()) {
    Sums& above = levels_.back().sums;
    above.bytes += sums.bytes;
    above.duplicate_bytes += sums.duplicate_bytes;
    above.largest_child_bytes = std::max(above.largest_child_bytes, sums.duplicate_bytes);
  }
  if (sums.largest_child_bytes >= sums.duplicate_bytes - sums.duplicate_bytes / 10) return;

  // Shards and lists of files may come back to a directory, so more are kept than are shown.
  Sums& kept = directories_[path_.substr(0, path_bytes)];
  kept.bytes += sums.bytes;
  kept.duplicate_bytes += sums.duplicate_bytes;
  if (directories_.size() <= kTopPathsKept) return;
  directories_.erase(std::ranges::min_element(
      directories_, {}, [](const auto& entry) { return entry.second.duplicate_bytes; }));
}

}  // namespace dragon::analyze
