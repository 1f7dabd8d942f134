// Loads the UCX plugin when it is first needed. For any thread.
#pragma once

#include "net/ucx/plugin.h"

namespace dragon::net::ucx {

// A process has one context for each set of devices, until it exits. Throws Error.
Context& context_for(const Devices& devices);

}  // namespace dragon::net::ucx
