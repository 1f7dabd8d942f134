// Loads the UCX plugin when it is first needed. For any thread.
#pragma once

#include "net/ucx/plugin.h"

namespace dragon::net::ucx {

// Opens UCX on these devices, unless that has been done. It stays open until the process exits.
// Throws Error.
void start(const Devices& devices);

// Starts UCX too. Throws Error, also if the process has all the links that it can afford.
std::shared_ptr<Link> make_link(const Devices& devices);

}  // namespace dragon::net::ucx
