#include "tools/diff/finding.h"

#include <algorithm>

namespace dragon::diff {

void PathResult::add(Finding finding) {
  const auto place =
      std::ranges::lower_bound(findings, finding.difference, {}, &Finding::difference);
  needs_copy |= finding.difference != Class::extra && finding.difference != Class::unreadable;
  if (place == findings.end() || place->difference != finding.difference) {
    findings.insert(place, std::move(finding));
  } else if (!finding.detail.empty()) {
    place->detail += (place->detail.empty() ? "" : "; ") + finding.detail;
  }
}

bool PathResult::has(Class difference) const {
  return std::ranges::count(findings, difference, &Finding::difference) != 0;
}

size_t PathResult::owned_bytes() const {
  size_t bytes = path.size() + link_key.size();
  for (const Finding& finding : findings) bytes += sizeof finding + finding.detail.size();
  return bytes;
}

}  // namespace dragon::diff
