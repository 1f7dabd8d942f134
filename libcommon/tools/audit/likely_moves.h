// Pairs absent files with new ones that neither a handle nor the content has matched: a file that
// rotted and was then renamed, one that was renamed before it was ever read, or one that has moved
// since its manifest was made. A pair counts only if nothing else could belong to it.
#pragma once

#include "tools/audit/settings.h"

namespace dragon::audit {

// To be called after the reading, since it takes the files that this run has recorded.
void follow_likely_moves(const Context& context);

}  // namespace dragon::audit
