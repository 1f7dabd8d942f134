// The first phase: lists the files, and chooses as candidates those that may have a copy.
#pragma once

#include "tools/dedup/context.h"

namespace dragon::dedup {

void list_candidates(Context& context, const FileFilter& is_own_file);

}  // namespace dragon::dedup
