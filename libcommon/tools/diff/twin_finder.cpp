#include "tools/diff/twin_finder.h"

#include <fmt/core.h>

#include "base/limits.h"
#include "base/text.h"

namespace dragon::diff {
namespace {

std::string_view directory_of(std::string_view path) { return path.substr(0, path.rfind('/') + 1); }

std::string name_in(const std::string& path, UnicodeForm form) {
  return in_unicode_form(path.substr(directory_of(path).size()), form);
}

// With --ignore-extra, the result has no finding to add the hint to.
void add_hint(PathResult& result, const PathResult& twin, size_t twin_side) {
  const Class difference = twin_side == kNew ? Class::missing : Class::extra;
  if (!result.has(difference)) return;
  const bool is_form =
      name_in(result.path, UnicodeForm::composed) == name_in(twin.path, UnicodeForm::composed);
  result.add(
      {difference, fmt::format("{} has {}, the same name in another {}", kSideNames.at(twin_side),
                               shown_path(twin.path), is_form ? "Unicode form" : "case")});
}

}  // namespace

void TwinFinder::add(PathResult result, std::optional<size_t> only_on) {
  if (waiting_.empty() && !only_on) return pass_on_(std::move(result));
  const size_t bytes = sizeof(Waiting) + result.owned_bytes() * (only_on ? 3 : 1);
  Waiting& added = waiting_.emplace_back(Waiting{std::move(result), {}, position_, bytes});
  bytes_ += bytes;
  if (!only_on) return;

  const std::string& path = added.result.path;
  const std::string folded =
      std::string(directory_of(path)) + name_in(path, UnicodeForm::case_folded);
  const size_t other = 1 - *only_on;
  if (const auto twin = by_key_.find({other, folded}); twin != by_key_.end()) {
    add_hint(added.result, *twin->second, other);
    add_hint(*twin->second, added.result, *only_on);
  }
  if (by_key_.try_emplace({*only_on, folded}, &added.result).second)
    added.key.emplace(*only_on, folded);
}

void TwinFinder::advance_to(std::string_view path) {
  ++position_;
  for (; !waiting_.empty(); waiting_.pop_front()) {
    Waiting& first = waiting_.front();
    const bool may_get_twin = first.key && path.starts_with(directory_of(first.result.path));
    if (may_get_twin && position_ - first.position < limits::kTwinDistanceMax &&
        bytes_ < limits::kTwinSearchBytesMax)
      return;
    if (first.key) by_key_.erase(*first.key);
    bytes_ -= first.bytes;
    pass_on_(std::move(first.result));
  }
}

}  // namespace dragon::diff
