// dragon-serve: offers this machine's devices until it is told to stop.
#pragma once

#include "tools/serve/settings.h"

namespace dragon::serve {

// Runs on the calling thread until SIGTERM or SIGINT. `reload` is called on SIGHUP, and may throw.
// Throws Error if the server cannot start, or cannot go on.
void serve(const Settings& settings, const std::function<Security()>& reload, Log& log);

}  // namespace dragon::serve
