// One run of dragon-dedup. Failures that end it throw Error.
#pragma once

#include "tools/dedup/settings.h"

namespace dragon::dedup {

Report deduplicate(const Settings& settings, const Hooks& hooks, Log& log);

}  // namespace dragon::dedup
