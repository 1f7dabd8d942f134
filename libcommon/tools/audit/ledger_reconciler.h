// The first half of an audit: compares the tree with the ledger, without reading any file. It adds
// new files, marks missing and unreadable ones, and closes the findings that --accept covers.
#pragma once

#include "tools/audit/audit.h"

namespace dragon::audit {

using OnPresent = std::function<void(const Entry&, const File&)>;

// Commits nothing, so if it throws Error, nothing has changed.
void reconcile(Ledger& ledger, const AuditSettings& settings, const AuditEvents& events, i64 now,
               Log& log, const OnPresent& on_present);

}  // namespace dragon::audit
