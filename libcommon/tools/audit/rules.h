// How the result of a stat or a read changes a file's entry in the ledger. No I/O.
//
// A change whose status is not in --fail-on is accepted at once. Any other becomes a finding, and
// while one is open the good content is never replaced.
#pragma once

#include <set>

#include "model/input_error.h"
#include "tools/audit/damage.h"

namespace dragon::audit {

using FileStatuses = std::set<FileStatus>;

// A file as it was read to its end.
struct Observation {
  FileStat file_stat() const { return {content.size, content.modified, stamp}; }

  Content content;
  i64 stamp = 0;  // See FileStat.
  bool matches_import = false;
};

// Whether it has been reported as gone, and nothing has been seen in its place since.
inline bool is_absent(const Entry& entry) {
  return entry.finding == FileStatus::missing && entry.stamp == 0;
}

// Whether it has been CORRUPT or UNREADABLE since it was last good.
inline bool was_damaged(const Entry& entry) {
  return entry.unresolved_finding >= FileStatus::unreadable;
}

// Whether the entry has a finding whose status is in `failing`. Going missing does not clear
// CORRUPT or UNREADABLE.
bool fails(const Entry& entry, const FileStatuses& failing);

// When the file was last verified. A future date comes from a wrong clock, and gives 0 (oldest).
i64 last_verified(const Entry& entry, i64 now);

// Whether a stat shows that the file may not have the content that it had when it was last read.
bool needs_reading(const Entry& entry, const FileStat& seen);
// Whether the file must be read first in this run, however recently it was verified.
bool is_urgent(const Entry& entry);

inline bool has_other_content(const Entry& entry, const Observation& found) {
  return entry.good.digest.empty() ? entry.imported && !found.matches_import
                                   : entry.good.digest != found.content.digest;
}

// For a file that a listing has found new or changed.
void note_listing(Entry& entry, const FileStat& seen, i64 listed_stamp);
// Returns whether the rename has become the entry's finding.
bool note_move(Entry& entry, const std::string& detail, const FileStatuses& failing);
// Before any other rule, for a file that has been read. If it has its recorded digest and yet not
// an imported one, it may have been damaged before it was recorded. The imported one then takes
// over.
void weigh_import(Entry& entry, const Observation& found);

// These update the entry and return the file's status. `now` is the start of the run.
FileStatus note_content(Entry& entry, const Observation& found, i64 now,
                        const FileStatuses& failing);
FileStatus note_damage(Entry& entry, const Observation& found, i64 now, u64 range_bytes);
FileStatus note_absence(Entry& entry);
// For --undo, which brings the damage back.
FileStatus note_undoing(Entry& entry);
FileStatus note_unreadable(Entry& entry, const std::string& cause, const ByteRanges& damage = {});
// `found` has the checksums of what could be read, and the finding names those that differ.
FileStatus note_unreadable(Entry& entry, const InputError& error, const Content& found,
                           u64 range_bytes);

// Makes the next read record the file's current content.
void forget_content(Entry& entry);
// For --accept: closes the finding, so that the next read records the file's current content.
void accept(Entry& entry, const FileStat& seen, i64 now);
// An unreadable file keeps its good digest until other content has really been read in its place.
// So this completes its acceptance, just before note_content().
void accept_readable(Entry& entry, const Observation& found);

}  // namespace dragon::audit
