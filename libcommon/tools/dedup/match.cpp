#include "tools/dedup/match.h"

namespace dragon::dedup {

std::vector<DiskExtent> unshared_parts(const Match& match,
                                       const std::vector<DiskExtent>& destination,
                                       const std::vector<DiskExtent>& source) {
  const u64 shift = match.range.begin - match.source_start;  // Modulo 2^64.
  std::vector<DiskExtent> parts;
  for (size_t ours = 0, theirs = 0; ours < destination.size() && theirs < source.size();) {
    const DiskExtent& own = destination[ours];
    DiskExtent other = source[theirs];
    other.range = {other.range.begin + shift, other.range.end + shift};
    const ByteRange both{std::max(own.range.begin, other.range.begin),
                         std::min(own.range.end, other.range.end)};
    if (both.begin < both.end && !own.part(both).starts_in_same_block_as(other.part(both)))
      parts.push_back(own.part(both));
    ++(own.range.end <= other.range.end ? ours : theirs);
  }
  return parts;
}

}  // namespace dragon::dedup
