// What a run remembers from one listing or reading to the next.
#pragma once

#include "tools/audit/path_set.h"
#include "tools/audit/run_history.h"

namespace dragon::audit {

struct RunState {
  RunRecord record;
  // These have been reported, and are not to be reported again.
  PathSet renamed{};
  PathSet unreadable_places{};
  // These have had their turn to be read, though their entries do not show that.
  PathSet attempted{};
  bool wants_listing = false;  // Whether a reading has set an entry to Pending::listing.
};

}  // namespace dragon::audit
