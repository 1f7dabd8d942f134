#include "tools/audit/damage.h"

namespace dragon::audit {
namespace {

constexpr std::chrono::seconds kTickMax{2};

// With a finding, the last verification may have been of other content.
Timestamp good_content_read_at(const Entry& entry) {
  return timestamp_of(entry.finding == FileStatus::ok ? entry.verified : entry.recorded);
}

}  // namespace

FileStat FileStat::of(const FileIdentity& identity) {
  constexpr u64 kMultiplier = 0x9e3779b97f4a7c15;
  u64 stamp = identity.inode;
  for (const u64 field :
       {identity.size, static_cast<u64>(identity.changed.seconds),
        u64{identity.changed.nanoseconds}, static_cast<u64>(identity.modified.seconds),
        u64{identity.modified.nanoseconds}})
    stamp = stamp * kMultiplier + field;
  return {identity.size, identity.modified, stamp == 0 ? 1 : static_cast<i64>(stamp)};
}

// Some programs append to a file and restore its mtime, so a file that has grown counts as edited.
Suspicion suspicion_of(const Entry& entry, const FileStat& seen, i64 now) {
  if (entry.good.digest.empty() && entry.imported)
    return entry.imported->manifest_time < seen.modified ? Suspicion::edit : Suspicion::damage;
  const auto shift = zone_shift(entry.good.modified, seen.modified);
  if (!shift || seen.size > entry.good.size || may_be_edit_in_same_tick(entry, seen))
    return Suspicion::edit;
  // By chance, an hourly job can also hit the same millisecond, though hardly the same nanosecond.
  const bool may_be_cron = seen.modified.nanoseconds == 0 ||
                           (seen.modified.granularity() >= std::chrono::milliseconds(1) &&
                            may_be_later_write(entry, seen.modified, now));
  return shift->count() != 0 && may_be_cron ? Suspicion::damage_if_zone_changed : Suspicion::damage;
}

// Time zones are multiples of a quarter of an hour, from UTC-12 to UTC+14.
std::optional<std::chrono::seconds> zone_shift(const Timestamp& recorded, const Timestamp& found) {
  using QuarterHours = std::chrono::duration<i64, std::ratio<900>>;
  constexpr std::chrono::hours kShiftMax{26};
  const std::chrono::nanoseconds difference = found - recorded;
  const auto shift = std::chrono::round<QuarterHours>(difference);
  if (std::chrono::abs(shift) > kShiftMax ||
      std::chrono::abs(difference - shift) >= found.granularity())
    return {};
  return shift;
}

bool may_be_later_write(const Entry& entry, const Timestamp& modified, i64 now) {
  return good_content_read_at(entry) - modified < kTickMax &&
         modified - timestamp_of(now) < kTickMax;
}

// Reading waits until the ctime's tick is over (see wait_for_writes), so a later edit always
// changes the stamp. The mtime can be coarser, though, and stay the same.
bool may_be_edit_in_same_tick(const Entry& entry, const FileStat& seen) {
  return entry.good.modified.nanoseconds == 0 &&
         zone_shift(entry.good.modified, seen.modified) == std::chrono::seconds(0) &&
         (entry.finding != FileStatus::ok || seen.stamp != entry.stamp) &&
         std::chrono::abs(good_content_read_at(entry) - seen.modified) < kTickMax;
}

}  // namespace dragon::audit
