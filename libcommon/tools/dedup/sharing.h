// The last phase: carries out the plan, on several threads.
#pragma once

#include "tools/dedup/plan.h"
#include "tools/dedup/releases.h"
#include "tools/dedup/state.h"

namespace dragon::dedup {

// `state` may be null. Returns whether a source has changed or failed, so that its copies need
// another plan. If there will be none, `is_last_plan` makes it report all that is left unshared.
bool share_matches(Context& context, Plan& plan, Releases& releases, State* state,
                   bool is_last_plan);

}  // namespace dragon::dedup
