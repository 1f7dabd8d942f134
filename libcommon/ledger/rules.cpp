#include "ledger/rules.h"

#include "manifest/ranges.h"

namespace dragon::ledger {
namespace {

bool has_same_size_and_time(const Content& good, u64 size, const Timestamp& modified) {
  return good.size == size && good.modified == modified;
}

std::string differing_ranges(const Content& good, const Content& found, u64 range_bytes) {
  constexpr size_t kCheckBytes = 8;
  ByteRanges ranges;
  for (size_t at = 0; at < std::min(good.ranges.size(), found.ranges.size()); at += kCheckBytes) {
    const u64 begin = at / kCheckBytes * range_bytes;
    if (good.ranges.compare(at, kCheckBytes, found.ranges, at, kCheckBytes) != 0)
      ranges.add(begin, std::min(begin + range_bytes, found.size));
  }
  if (ranges.empty()) ranges.add(0, found.size);
  return ranges.text();
}

Class set(Entry& entry, Class finding, std::string detail = "") {
  entry.detail = std::move(detail);
  if (finding == Class::ok || finding == Class::corrupt ||
      (finding == Class::missing && entry.dispute == Class::ok))
    entry.dispute = finding;
  return entry.finding = finding;
}

}  // namespace

i64 stamp_of(const FileIdentity& identity) {
  constexpr u64 kMultiplier = 0x9e3779b97f4a7c15;
  u64 stamp = identity.inode;
  for (const u64 field :
       {identity.size, static_cast<u64>(identity.changed.seconds),
        u64{identity.changed.nanoseconds}, static_cast<u64>(identity.modified.seconds),
        u64{identity.modified.nanoseconds}})
    stamp = stamp * kMultiplier + field;
  return stamp == 0 ? 1 : static_cast<i64>(stamp);
}

bool fails(const Entry& entry, const Classes& failing) {
  return failing.contains(entry.finding) ||
         (entry.dispute == Class::corrupt && failing.contains(Class::corrupt));
}

bool is_urgent(const Entry& entry, const FileIdentity& identity) {
  if (entry.good.digest.empty() || entry.finding == Class::unreadable) return true;
  if (entry.finding != Class::ok) return entry.stamp != stamp_of(identity);
  return !has_same_size_and_time(entry.good, identity.size, identity.modified);
}

bool seems_corrupt(const Entry& entry, const Content& found) {
  return !entry.good.digest.empty() && entry.good.digest != found.digest &&
         has_same_size_and_time(entry.good, found.size, found.modified);
}

Class note_content(Entry& entry, const Content& found, i64 stamp, i64 now, const Classes& failing,
                   u64 range_bytes) {
  const Class before = entry.finding;
  entry.verified = now;
  entry.stamp = stamp;
  if (seems_corrupt(entry, found))
    return set(entry, Class::corrupt, differing_ranges(entry.good, found, range_bytes));

  const bool is_first = entry.good.digest.empty();
  const bool is_same = entry.good.digest == found.digest;
  if (!is_first && !is_same) {
    // A later write, or a mere touch, must not make bad bytes the good ones.
    if (entry.dispute == Class::corrupt)
      return set(entry, Class::corrupt, before == Class::corrupt ? entry.detail : "");
    if (entry.dispute == Class::missing && failing.contains(Class::missing))
      return set(entry, Class::missing, "a file with other content has taken its place");
    if (failing.contains(Class::modified) && before != Class::added)
      return set(entry, Class::modified);
  }
  entry.good = found;
  if (!is_same) entry.recorded = now;
  if ((before == Class::added || before == Class::moved) && failing.contains(before)) return before;
  set(entry, Class::ok);
  return is_first ? Class::added : is_same ? Class::ok : Class::modified;
}

Class note_absence(Entry& entry) {
  entry.stamp = 0;
  return set(entry, Class::missing);
}

// Being unreadable for a while does not clear a file of worse.
Class note_unreadable(Entry& entry, const std::string& cause) {
  return entry.finding == Class::corrupt ? Class::corrupt : set(entry, Class::unreadable, cause);
}

void accept(Entry& entry, const FileIdentity& identity) {
  // Nobody has seen what such a file holds now, so there is nothing to accept yet.
  if (entry.finding == Class::unreadable || is_absent(entry)) return;
  const bool has_other_bytes = entry.finding != Class::added && entry.finding != Class::moved;
  // One that seems restored is verified instead: it may have rot that nobody has been told of.
  if (has_other_bytes && entry.finding != Class::corrupt && entry.stamp != stamp_of(identity) &&
      has_same_size_and_time(entry.good, identity.size, identity.modified))
    return;
  if (has_other_bytes) entry.good.digest.clear();
  set(entry, Class::ok);
}

}  // namespace dragon::ledger
