// The second phase: finds where each candidate's data lies, and whether it may be shared. It reads
// no content. A file with no written data stops being a candidate.
#pragma once

#include "tools/dedup/context.h"

namespace dragon::dedup {

void map_candidates(Context& context);

// Throws InputError unless the file is as it was listed.
void require_as_listed(const Descriptor& descriptor, const File& listed);

}  // namespace dragon::dedup
