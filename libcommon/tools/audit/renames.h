// Follows the renames that a listing shows, by the files' handles and without reading anything.
#pragma once

#include "tools/audit/settings.h"

namespace dragon::audit {

// How many recorded files have been lost, because a file with other content was renamed over them.
struct Overwritten {
  u64 files = 0;
  u64 unaccepted_files = 0;  // Those that --accept does not cover.
};

// Gives each renamed file the entry of its old name, and puts that name in its Change. The old
// entry is erased, unless another file has taken its place.
Overwritten follow_renames(const Context& context);

// For a listing that was pieced together, before follow_renames(). It looks again at the old name
// of each file that was seen under a new one too.
void check_old_names(const Context& context);
// For such a listing, after follow_renames(). A file that has gone from a directory that changed
// meanwhile may have moved to a part of the tree that was listed before. So its Change is dropped,
// and the next listing decides.
void postpone_possible_renames(const Context& context);

}  // namespace dragon::audit
