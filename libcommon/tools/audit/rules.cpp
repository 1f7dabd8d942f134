#include "tools/audit/rules.h"

#include <algorithm>

namespace dragon::audit {
namespace {

constexpr const char* kReplaced = "a file with other content has taken its place";

// Leaves out the ranges that overlap `unreadable`.
ByteRanges differing_checksums(const Content& good, const Content& found, u64 range_bytes,
                               const ByteRanges& unreadable = {}) {
  ByteRanges ranges;
  for (size_t at = 0; at < std::min(good.ranges.size(), found.ranges.size());
       at += kRangeChecksumBytes) {
    const u64 begin = at / kRangeChecksumBytes * range_bytes;
    const u64 end = std::min(begin + range_bytes, found.size);
    if (good.ranges.compare(at, kRangeChecksumBytes, found.ranges, at, kRangeChecksumBytes) != 0 &&
        !unreadable.overlaps({begin, end}))
      ranges.add(begin, end);
  }
  return ranges;
}

// If the file has shrunk, the lost tail counts as differing too.
ByteRanges differing_ranges(const Content& good, const Content& found, u64 range_bytes) {
  ByteRanges ranges = differing_checksums(good, found, range_bytes);
  if (found.size < good.size) ranges.add(found.size, good.size);
  if (ranges.empty() && found.size != 0) ranges.add(0, found.size);
  return ranges;
}

// These findings stay open when a file with different content appears at the path.
bool is_loss(FileStatus finding) {
  return finding == FileStatus::missing || finding == FileStatus::unreadable;
}

ByteRanges united(const ByteRanges& some, const ByteRanges& others) {
  std::vector<ByteRange> merged;
  std::ranges::merge(some.all(), others.all(), std::back_inserter(merged), {}, &ByteRange::begin,
                     &ByteRange::begin);
  ByteRanges all;
  for (const auto& [begin, end] : merged) all.add(begin, end);
  return all;
}

FileStatus set(Entry& entry, FileStatus finding, std::string detail = "", ByteRanges damage = {}) {
  // Older ledgers do not record UNREADABLE in `unresolved_finding`.
  if (entry.finding == FileStatus::unreadable && entry.unresolved_finding == FileStatus::ok)
    entry.unresolved_finding = FileStatus::unreadable;
  if (finding == FileStatus::ok || finding == FileStatus::corrupt ||
      (is_loss(finding) && entry.unresolved_finding == FileStatus::ok))
    entry.unresolved_finding = finding;
  entry.detail = std::move(detail);
  entry.damage = std::move(damage);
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

bool needs_reading(const Entry& entry, const FileStat& seen) {
  if (entry.finding != FileStatus::ok) return entry.stamp != seen.stamp;
  return entry.good.size != seen.size || entry.good.modified != seen.modified ||
         may_be_edit_in_same_tick(entry, seen);
}

bool is_urgent(const Entry& entry) {
  const bool awaits_first_reading = entry.good.digest.empty() || entry.imported;
  const bool has_bad_content = entry.finding == FileStatus::modified ||
                               entry.finding == FileStatus::missing ||
                               entry.finding == FileStatus::corrupt;
  return entry.pending != Pending::nothing || entry.finding == FileStatus::unreadable ||
         (awaits_first_reading && !has_bad_content);
}

void note_listing(Entry& entry, const FileStat& seen, i64 listed_stamp) {
  const bool has_changed_again =
      is_urgent(entry) && entry.listed_stamp != 0 && entry.listed_stamp != listed_stamp;
  entry.pending = is_listing(entry.pending) || entry.pending == Pending::final_reading
                      ? Pending::final_reading
                  : !needs_reading(entry, seen) ? Pending::nothing
                  : has_changed_again           ? Pending::late_reading
                                                : Pending::reading;
  entry.listed_stamp = listed_stamp;
  if (!entry.good.digest.empty()) return;
  entry.good.size = seen.size;
  entry.good.modified = seen.modified;
}

bool note_move(Entry& entry, const std::string& detail, const FileStatuses& failing) {
  // It only vanished because it was renamed, so it needs no reading on that account.
  if (is_listing(entry.pending)) entry.pending = Pending::nothing;
  if ((entry.finding != FileStatus::ok && entry.finding != FileStatus::moved) ||
      !failing.contains(FileStatus::moved))
    return false;
  set(entry, FileStatus::moved, detail);
  return true;
}

void weigh_import(Entry& entry, const Observation& found) {
  if (!entry.imported || entry.good.digest != found.content.digest) return;
  if (found.matches_import || entry.imported->manifest_time < found.content.modified) {
    entry.imported.reset();
  } else {
    entry.good.digest.clear();
    entry.good.ranges.clear();
  }
}

FileStatus note_content(Entry& entry, const Observation& found, i64 now,
                        const FileStatuses& failing) {
  const FileStatus before = entry.finding;
  entry.verified = now;
  entry.stamp = found.stamp;
  entry.pending = Pending::nothing;
  const bool is_other = has_other_content(entry, found);
  if (is_other) {
    // A later write, or a mere touch, must not make bad bytes the good ones.
    if (entry.unresolved_finding == FileStatus::corrupt)
      return before == FileStatus::corrupt ? before : set(entry, FileStatus::corrupt);
    for (const FileStatus loss : {entry.unresolved_finding, before}) {
      if (is_loss(loss) && failing.contains(loss)) return set(entry, loss, kReplaced);
    }
    if (failing.contains(FileStatus::modified) && before != FileStatus::added)
      return set(entry, FileStatus::modified);
    // Data salvaged from a failing disk replaces the good digest only through --accept.
    if (before == FileStatus::unreadable || entry.unresolved_finding == FileStatus::unreadable)
      return set(entry, FileStatus::unreadable, kReplaced);
  }
  const bool is_first = entry.good.digest.empty() && !entry.imported;
  if (entry.good.digest != found.content.digest) entry.recorded = now;
  if (is_other) entry.repair = 0;
  entry.good = found.content;
  entry.imported.reset();
  if ((before == FileStatus::added || before == FileStatus::moved) && failing.contains(before))
    return before;
  set(entry, FileStatus::ok);
  return is_first ? FileStatus::added : is_other ? FileStatus::modified : FileStatus::ok;
}

FileStatus note_damage(Entry& entry, const Observation& found, i64 now, u64 range_bytes) {
  entry.verified = now;
  entry.stamp = found.stamp;
  entry.pending = Pending::nothing;
  if (entry.good.digest.empty()) {
    // An imported digest does not say where the damage is, or how long the file was.
    return set(entry, FileStatus::corrupt, "it does not have its imported digest",
               differing_ranges({}, found.content, range_bytes));
  }
  const ByteRanges differing = differing_ranges(entry.good, found.content, range_bytes);
  return set(entry, FileStatus::corrupt, differing.text(), differing);
}

FileStatus note_absence(Entry& entry) {
  entry.stamp = entry.listed_stamp = 0;
  entry.pending = Pending::nothing;
  return set(entry, FileStatus::missing);
}

FileStatus note_undoing(Entry& entry) {
  return set(entry, FileStatus::corrupt, "its repair has been undone");
}

// UNREADABLE never replaces CORRUPT.
FileStatus note_unreadable(Entry& entry, const std::string& cause, const ByteRanges& damage) {
  entry.pending = Pending::nothing;
  return entry.finding == FileStatus::corrupt ? FileStatus::corrupt
                                              : set(entry, FileStatus::unreadable, cause, damage);
}

FileStatus note_unreadable(Entry& entry, const InputError& error, const Content& found,
                           u64 range_bytes) {
  const bool is_comparable = !error.ranges.empty() && found.size == entry.good.size &&
                             found.modified == entry.good.modified;
  const ByteRanges differing =
      is_comparable ? differing_checksums(entry.good, found, range_bytes, error.ranges)
                    : ByteRanges();
  return note_unreadable(
      entry, error.text() + (differing.empty() ? "" : "; " + differing.text() + " differ"),
      united(error.ranges, differing));
}

void forget_content(Entry& entry) {
  entry.good.digest.clear();
  entry.imported.reset();
  entry.repair = 0;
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
  if (has_other_bytes) forget_content(entry);
  set(entry, FileStatus::ok);
}

void accept_readable(Entry& entry, const Observation& found) {
  if (entry.finding != FileStatus::unreadable || !has_other_content(entry, found)) return;
  forget_content(entry);
  set(entry, FileStatus::ok);
}

}  // namespace dragon::audit
