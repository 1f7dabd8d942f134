// Works out what a repair is to write, and proves that the file will then have its recorded digest.
// Nothing here writes to a user's file. Both functions throw Refusal or InputError.
#pragma once

#include "tools/audit/backups.h"
#include "tools/audit/repair_log.h"

namespace dragon::audit {

// Reads all of `file`, and passes on the patches that give it the content `good`. They are valid
// only once it has returned. The record lacks its id, handle and attributes.
RepairRecord plan_repair(const Ledger& ledger, DirectFile& file, const Content& good,
                         Backups& backups, const std::function<void(const Patch&)>& on_patch);

// For a repair that was begun earlier. Whether nothing but its own writes has changed the file, so
// that it may be finished or undone.
bool is_as_repair_left_it(Ledger& ledger, DirectFile& file, const RepairRecord& record);

}  // namespace dragon::audit
