// Applies the Changes of a finished listing to the ledger, without reading any file. It follows
// renames, adds new files, marks missing and unreadable ones, and closes accepted findings.
#pragma once

#include "tools/audit/listing.h"
#include "tools/audit/run_state.h"

namespace dragon::audit {

// Calls `on_changed` for each changed file that is present. During a mass change it applies
// nothing, and returns false. It commits nothing, so if it throws Error, nothing has changed.
bool reconcile(const Context& context, ListingEnd listing, RunState& run,
               const Ledger::Visitor& on_changed);

}  // namespace dragon::audit
