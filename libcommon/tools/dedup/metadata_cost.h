// Btrfs needs metadata for each piece of a file, and frees an extent only when none of it is in
// use. So sharing short ranges can take more space than it gives back.
#pragma once

#include "tools/dedup/plan.h"

namespace dragon::dedup {

// About 110 bytes of items, kept twice, in nodes that may be half empty.
constexpr i64 kPieceMetadataBytes = 512;

// Takes out of the plan the short matches that do not help to release a whole extent at a profit.
void drop_costly_matches(Context& context, Plan& plan, size_t file_system);

}  // namespace dragon::dedup
