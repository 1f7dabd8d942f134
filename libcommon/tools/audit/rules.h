// How the result of a stat or a read changes a file's entry in the ledger. No I/O.
//
// A change whose status is not in --fail-on is accepted at once. Any other becomes a finding, and
// while one is open the good content is never replaced.
#pragma once

#include <set>

#include "tools/audit/damage.h"

namespace dragon::audit {

using FileStatuses = std::set<FileStatus>;

// A file as it was read to its end.
struct Observation {
  FileStat file_stat() const { return {content.size, content.modified, stamp}; }

  Content content;
  i64 stamp = 0;  // See FileStat.
};

// Whether it has been reported as gone, and nothing has been seen in its place since.
inline bool is_absent(const Entry& entry) {
  return entry.finding == FileStatus::missing && entry.stamp == 0;
}

// Whether the entry has a finding whose status is in `failing`. Going missing does not clear
// CORRUPT or UNREADABLE.
bool fails(const Entry& entry, const FileStatuses& failing);

// When the file was last verified. A future date comes from a wrong clock, and gives 0 (oldest).
i64 last_verified(const Entry& entry, i64 now);

// Whether the file must be read first in this run, however recently it was verified.
bool is_urgent(const Entry& entry, const FileStat& seen);

inline bool has_other_content(const Entry& entry, const Content& found) {
  return !entry.good.digest.empty() && entry.good.digest != found.digest;
}

// These update the entry and return the file's status. `now` is the start of the run.
FileStatus note_content(Entry& entry, const Observation& found, i64 now,
                        const FileStatuses& failing);
FileStatus note_damage(Entry& entry, const Observation& found, i64 now, u64 range_bytes);
FileStatus note_absence(Entry& entry);
FileStatus note_unreadable(Entry& entry, const std::string& cause);
// `found` has the checksums of what could be read, and the finding names those that differ.
FileStatus note_unreadable(Entry& entry, const InputError& error, const Content& found,
                           u64 range_bytes);

// For --accept: closes the finding, so that the next read records the file's current content.
void accept(Entry& entry, const FileStat& seen, i64 now);
// An unreadable file keeps its good digest until other content has really been read in its place.
// So this completes its acceptance, just before note_content().
void accept_readable(Entry& entry, const Content& found);

}  // namespace dragon::audit
