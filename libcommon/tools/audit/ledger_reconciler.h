// The first half of an audit: walks the tree beside the ledger, without reading any file. It enters
// new files, notes those that are gone or out of sight, and closes the findings that are accepted.
#pragma once

#include "tools/audit/audit.h"

namespace dragon::audit {

using OnPresent = std::function<void(const Entry&, const File&)>;

// Commits nothing, so if it throws Error, nothing has changed.
void reconcile(Ledger& ledger, const AuditSettings& settings, const AuditEvents& events, i64 now,
               Log& log, const OnPresent& on_present);

}  // namespace dragon::audit
