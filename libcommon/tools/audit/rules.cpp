#include "tools/audit/rules.h"

#include "model/ranges.h"

namespace dragon::audit {
namespace {

constexpr const char* kReplaced = "a file with other content has taken its place";

// Leaves out the ranges that overlap `unreadable`.
ByteRanges differing_checksums(const Content& good, const Content& found, u64 range_bytes,
                               const ByteRanges& unreadable = {}) {
  constexpr size_t kCheckBytes = 8;
  ByteRanges ranges;
  for (size_t at = 0; at < std::min(good.ranges.size(), found.ranges.size()); at += kCheckBytes) {
    const u64 begin = at / kCheckBytes * range_bytes;
    const u64 end = std::min(begin + range_bytes, found.size);
    if (good.ranges.compare(at, kCheckBytes, found.ranges, at, kCheckBytes) != 0 &&
        !unreadable.overlaps({begin, end}))
      ranges.add(begin, end);
  }
  return ranges;
}

// If the file has shrunk, the lost tail counts as differing too.
std::string differing_ranges(const Content& good, const Content& found, u64 range_bytes) {
  ByteRanges ranges = differing_checksums(good, found, range_bytes);
  if (found.size < good.size) ranges.add(found.size, good.size);
  if (ranges.empty()) ranges.add(0, found.size);
  return ranges.text();
}

// These findings stay open when a file with different content appears at the path.
bool is_loss(FileStatus finding) {
  return finding == FileStatus::missing || finding == FileStatus::unreadable;
}

FileStatus set(Entry& entry, FileStatus finding, std::string detail = "") {
  // Older ledgers do not record UNREADABLE in `unresolved_finding`.
  if (entry.finding == FileStatus::unreadable && entry.unresolved_finding == FileStatus::ok)
    entry.unresolved_finding = FileStatus::unreadable;
  if (finding == FileStatus::ok || finding == FileStatus::corrupt ||
      (is_loss(finding) && entry.unresolved_finding == FileStatus::ok))
    entry.unresolved_finding = finding;
  entry.detail = std::move(detail);
  return entry.finding = finding;
}

}  // namespace

bool fails(const Entry& entry, const FileStatuses& failing) {
  return failing.contains(entry.finding) || (entry.unresolved_finding != FileStatus::missing &&
                                             failing.contains(entry.unresolved_finding));
}

i64 last_verified(const Entry& entry, i64 now) {
  // Larger than an NTP step, unless the clock was badly wrong.
  constexpr i64 kToleranceMilliseconds = 60'000;
  return entry.verified > now + kToleranceMilliseconds ? 0 : entry.verified;
}

bool is_urgent(const Entry& entry, const FileStat& seen) {
  if (entry.good.digest.empty() || entry.finding == FileStatus::unreadable) return true;
  if (entry.finding != FileStatus::ok) return entry.stamp != seen.stamp;
  return entry.good.size != seen.size || entry.good.modified != seen.modified ||
         may_be_edit_in_same_tick(entry, seen);
}

FileStatus note_content(Entry& entry, const Observation& found, i64 now,
                        const FileStatuses& failing) {
  const FileStatus before = entry.finding;
  entry.verified = now;
  entry.stamp = found.stamp;
  if (has_other_content(entry, found.content)) {
    // A later write, or a mere touch, must not make bad bytes the good ones.
    if (entry.unresolved_finding == FileStatus::corrupt)
      return set(entry, FileStatus::corrupt, before == FileStatus::corrupt ? entry.detail : "");
    for (const FileStatus loss : {entry.unresolved_finding, before}) {
      if (is_loss(loss) && failing.contains(loss)) return set(entry, loss, kReplaced);
    }
    if (failing.contains(FileStatus::modified) && before != FileStatus::added)
      return set(entry, FileStatus::modified);
    // Data salvaged from a failing disk replaces the good digest only through --accept.
    if (before == FileStatus::unreadable || entry.unresolved_finding == FileStatus::unreadable)
      return set(entry, FileStatus::unreadable, kReplaced);
  }
  const bool is_first = entry.good.digest.empty();
  const bool is_same = entry.good.digest == found.content.digest;
  entry.good = found.content;
  if (!is_same) entry.recorded = now;
  if ((before == FileStatus::added || before == FileStatus::moved) && failing.contains(before))
    return before;
  set(entry, FileStatus::ok);
  return is_first ? FileStatus::added : is_same ? FileStatus::ok : FileStatus::modified;
}

FileStatus note_damage(Entry& entry, const Observation& found, i64 now, u64 range_bytes) {
  entry.verified = now;
  entry.stamp = found.stamp;
  return set(entry, FileStatus::corrupt, differing_ranges(entry.good, found.content, range_bytes));
}

FileStatus note_absence(Entry& entry) {
  entry.stamp = 0;
  return set(entry, FileStatus::missing);
}

// UNREADABLE never replaces CORRUPT.
FileStatus note_unreadable(Entry& entry, const std::string& cause) {
  return entry.finding == FileStatus::corrupt ? FileStatus::corrupt
                                              : set(entry, FileStatus::unreadable, cause);
}

FileStatus note_unreadable(Entry& entry, const InputError& error, const Content& found,
                           u64 range_bytes) {
  const bool is_comparable = !error.ranges.empty() && found.size == entry.good.size &&
                             found.modified == entry.good.modified;
  const ByteRanges differing =
      is_comparable ? differing_checksums(entry.good, found, range_bytes, error.ranges)
                    : ByteRanges();
  return note_unreadable(
      entry, error.text() + (differing.empty() ? "" : "; " + differing.text() + " differ"));
}

void accept(Entry& entry, const FileStat& seen, i64 now) {
  const bool was_reported = entry.stamp == seen.stamp;
  // No run has read this file's current content, so there is nothing to accept yet.
  if (is_absent(entry) ||
      (entry.finding == FileStatus::unreadable && !(was_reported && entry.detail == kReplaced)))
    return;
  const bool has_other_bytes =
      entry.finding != FileStatus::added && entry.finding != FileStatus::moved;
  // A file that seems restored is verified instead: it may have damage that was never reported.
  if (has_other_bytes && entry.finding != FileStatus::corrupt && !was_reported &&
      suspicion_of(entry, seen, now) != Suspicion::edit)
    return;
  if (has_other_bytes) entry.good.digest.clear();
  set(entry, FileStatus::ok);
}

void accept_readable(Entry& entry, const Content& found) {
  if (entry.finding != FileStatus::unreadable || !has_other_content(entry, found)) return;
  entry.good.digest.clear();
  set(entry, FileStatus::ok);
}

}  // namespace dragon::audit
