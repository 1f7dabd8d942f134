// What a look at a file means for its entry in the ledger. No I/O.
//
// A change that is not among the failing classes is accepted as it is seen. Anything else becomes a
// finding, and while there is one, the good content is never replaced.
#pragma once

#include <set>

#include "ledger/ledger.h"

namespace dragon::ledger {

using Classes = std::set<Class>;

// Never 0. It changes whenever the file is written, replaced or touched.
i64 stamp_of(const FileIdentity& identity);

// Whether it has been reported as gone, and nothing has been seen in its place since.
inline bool is_absent(const Entry& entry) {
  return entry.finding == Class::missing && entry.stamp == 0;
}

// Whether it has a finding in a failing class. Going missing does not clear a corrupt file.
bool fails(const Entry& entry, const Classes& failing);

// Whether the file must be read in this run, and first, whatever its turn.
bool is_urgent(const Entry& entry, const FileIdentity& identity);

// Whether it has other bytes under the same size and time.
bool seems_corrupt(const Entry& entry, const Content& found);

// These return the class that the file was seen to be in.
Class note_content(Entry& entry, const Content& found, i64 stamp, i64 now, const Classes& failing,
                   u64 range_bytes);
Class note_absence(Entry& entry);
Class note_unreadable(Entry& entry, const std::string& cause);

// The file is taken as it is now, once it has been read.
void accept(Entry& entry, const FileIdentity& identity);

}  // namespace dragon::ledger
