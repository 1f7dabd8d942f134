// The third phase: fills the table of chunks. It reads one file of each layout, unless --state has
// its digests or there is nothing that it could be a copy of.
#pragma once

#include "tools/dedup/context.h"
#include "tools/dedup/state.h"

namespace dragon::dedup {

// The digests only choose what the kernel is asked to compare, so a fast one will do.
constexpr Algorithm kAlgorithm = Algorithm::xxh128;
constexpr size_t kDigestBytes = 16;

// `state` may be null.
void read_candidates(Context& context, State* state);

}  // namespace dragon::dedup
