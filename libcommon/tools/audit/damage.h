// Tells damage from an edit, by what has happened to a file's size and modification time. No I/O.
//
// An edit updates the mtime. So different content with the recorded mtime is damage, even if a copy
// or a file system has since rounded that mtime or shifted it to another time zone.
#pragma once

#include "model/file.h"
#include "tools/audit/entry.h"

namespace dragon::audit {

// What a stat of the file shows.
struct FileStat {
  static FileStat of(const FileIdentity& identity);

  u64 size = 0;
  Timestamp modified;
  i64 stamp = 0;  // Never 0. It changes whenever the file is written, replaced or touched.
};

// How to explain it, if a file's content turns out to differ from its record.
enum class Suspicion {
  edit,
  damage,
  // The mtime is coarse and has moved by a time zone's offset. That also happens to a file that
  // cron rewrites hourly, so it is damage only if an unchanged file shows the same shift.
  damage_if_zone_changed,
};

// Here and below, `now` is in milliseconds since 1970.
Suspicion suspicion_of(const Entry& entry, const FileStat& seen, i64 now);

// The time zone offset that turns `recorded` into `found`, allowing for rounding: zero for the same
// zone. Nullopt if no offset does.
std::optional<std::chrono::seconds> zone_shift(const Timestamp& recorded, const Timestamp& found);

// Whether a write since the good content was last read could have given the file this time.
bool may_be_later_write(const Entry& entry, const Timestamp& modified, i64 now);

// Whether the file may have been edited within the very second that its recorded time stands for.
bool may_be_edit_in_same_tick(const Entry& entry, const FileStat& seen);

}  // namespace dragon::audit
