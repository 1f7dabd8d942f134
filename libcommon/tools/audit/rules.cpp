#include "tools/audit/rules.h"

#include "model/ranges.h"

namespace dragon::ledger {
namespace {

constexpr const char* kReplaced = "a file with other content has taken its place";

// What a file has lost at its end differs too.
std::string differing_ranges(const Content& good, const Content& found, u64 range_bytes) {
  constexpr size_t kCheckBytes = 8;
  ByteRanges ranges;
  for (size_t at = 0; at < std::min(good.ranges.size(), found.ranges.size()); at += kCheckBytes) {
    const u64 begin = at / kCheckBytes * range_bytes;
    if (good.ranges.compare(at, kCheckBytes, found.ranges, at, kCheckBytes) != 0)
      ranges.add(begin, std::min(begin + range_bytes, found.size));
  }
  if (found.size < good.size) ranges.add(found.size, good.size);
  if (ranges.empty()) ranges.add(0, found.size);
  return ranges.text();
}

// The findings that other content in the file's place does not close.
bool is_loss(Class finding) { return finding == Class::missing || finding == Class::unreadable; }

Class set(Entry& entry, Class finding, std::string detail = "") {
  // Release 1 left UNREADABLE out of `dispute`.
  if (entry.finding == Class::unreadable && entry.dispute == Class::ok)
    entry.dispute = Class::unreadable;
  if (finding == Class::ok || finding == Class::corrupt ||
      (is_loss(finding) && entry.dispute == Class::ok))
    entry.dispute = finding;
  entry.detail = std::move(detail);
  return entry.finding = finding;
}

}  // namespace

bool fails(const Entry& entry, const Classes& failing) {
  return failing.contains(entry.finding) ||
         (entry.dispute != Class::missing && failing.contains(entry.dispute));
}

i64 last_verified(const Entry& entry, i64 now) {
  // More than NTP steps a clock by, unless it was far out.
  constexpr i64 kToleranceMilliseconds = 60'000;
  return entry.verified > now + kToleranceMilliseconds ? 0 : entry.verified;
}

bool is_urgent(const Entry& entry, const Sighting& seen) {
  if (entry.good.digest.empty() || entry.finding == Class::unreadable) return true;
  if (entry.finding != Class::ok) return entry.stamp != seen.stamp;
  return entry.good.size != seen.size || entry.good.modified != seen.modified ||
         may_be_edit_in_same_tick(entry, seen);
}

Class note_content(Entry& entry, const Observation& found, i64 now, const Classes& failing) {
  const Class before = entry.finding;
  entry.verified = now;
  entry.stamp = found.stamp;
  if (has_other_content(entry, found.content)) {
    // A later write, or a mere touch, must not make bad bytes the good ones.
    if (entry.dispute == Class::corrupt)
      return set(entry, Class::corrupt, before == Class::corrupt ? entry.detail : "");
    for (const Class loss : {entry.dispute, before}) {
      if (is_loss(loss) && failing.contains(loss)) return set(entry, loss, kReplaced);
    }
    if (failing.contains(Class::modified) && before != Class::added)
      return set(entry, Class::modified);
    // What has been salvaged from a failing disk never replaces the good digest unasked.
    if (before == Class::unreadable || entry.dispute == Class::unreadable)
      return set(entry, Class::unreadable, kReplaced);
  }
  const bool is_first = entry.good.digest.empty();
  const bool is_same = entry.good.digest == found.content.digest;
  entry.good = found.content;
  if (!is_same) entry.recorded = now;
  if ((before == Class::added || before == Class::moved) && failing.contains(before)) return before;
  set(entry, Class::ok);
  return is_first ? Class::added : is_same ? Class::ok : Class::modified;
}

Class note_damage(Entry& entry, const Observation& found, i64 now, u64 range_bytes) {
  entry.verified = now;
  entry.stamp = found.stamp;
  return set(entry, Class::corrupt, differing_ranges(entry.good, found.content, range_bytes));
}

Class note_absence(Entry& entry) {
  entry.stamp = 0;
  return set(entry, Class::missing);
}

// Being unreadable for a while does not clear a file of worse.
Class note_unreadable(Entry& entry, const std::string& cause) {
  return entry.finding == Class::corrupt ? Class::corrupt : set(entry, Class::unreadable, cause);
}

void accept(Entry& entry, const Sighting& seen, i64 now) {
  const bool was_reported = entry.stamp == seen.stamp;
  // Nobody has seen what such a file holds now, so there is nothing to accept yet.
  if (is_absent(entry) ||
      (entry.finding == Class::unreadable && !(was_reported && entry.detail == kReplaced)))
    return;
  const bool has_other_bytes = entry.finding != Class::added && entry.finding != Class::moved;
  // A file that seems restored is verified instead: it may have rot that nobody has been told of.
  if (has_other_bytes && entry.finding != Class::corrupt && !was_reported &&
      suspicion_of(entry, seen, now) != Suspicion::edit)
    return;
  if (has_other_bytes) entry.good.digest.clear();
  set(entry, Class::ok);
}

void accept_readable(Entry& entry, const Content& found) {
  if (entry.finding != Class::unreadable || !has_other_content(entry, found)) return;
  entry.good.digest.clear();
  set(entry, Class::ok);
}

}  // namespace dragon::ledger
