// One run of dragon-audit, on the calling thread:
//
// 1. list_tree() compares the tree with the ledger, and stores the differences as Changes. If --for
//    cuts it short, the next run goes on from there.
// 2. Once the listing is whole, reconcile() follows renames, judges whether there has been a mass
//    change, and applies the changes to the ledger.
// 3. read_files() reads the urgent files, and then those that have gone unverified longest.
// 4. If files were edited or vanished meanwhile, a second, quick round finds out what became of
// them.
#pragma once

#include "tools/audit/settings.h"

namespace dragon::audit {

// Throws Error, with nothing changed, if the root is absent or has become empty.
void audit(const Context& context);

}  // namespace dragon::audit
