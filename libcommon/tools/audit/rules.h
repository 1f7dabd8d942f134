// What a look at a file means for its entry in the ledger. No I/O.
//
// A change that is not among the failing classes is accepted as it is seen. Anything else becomes a
// finding, and while there is one, the good content is never replaced.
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

// Whether it has a finding in a failing class. Going missing does not clear a corrupt or an
// unreadable file.
bool fails(const Entry& entry, const FileStatuses& failing);

// When the file was last verified. A date in the future comes from a clock that was wrong and says
// nothing, so this is then 0, which is longer ago than anything else.
i64 last_verified(const Entry& entry, i64 now);

// Whether the file must be read in this run, and first, whatever its turn.
bool is_urgent(const Entry& entry, const FileStat& seen);

inline bool has_other_content(const Entry& entry, const Content& found) {
  return !entry.good.digest.empty() && entry.good.digest != found.digest;
}

// These return the class that the file was seen to be in. `now` is the start of the run.
FileStatus note_content(Entry& entry, const Observation& found, i64 now,
                        const FileStatuses& failing);
FileStatus note_damage(Entry& entry, const Observation& found, i64 now, u64 range_bytes);
FileStatus note_absence(Entry& entry);
FileStatus note_unreadable(Entry& entry, const std::string& cause);

// The file is taken as it is now, once it has been read.
void accept(Entry& entry, const FileStat& seen, i64 now);
// An unreadable file keeps its good digest until other content has really been read in its place.
// So this completes its acceptance, just before note_content().
void accept_readable(Entry& entry, const Content& found);

}  // namespace dragon::audit
