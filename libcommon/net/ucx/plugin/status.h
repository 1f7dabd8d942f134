// Turns UCX's statuses and log lines into error messages.
#pragma once

#include <ucp/api/ucp.h>

#include <string>

namespace dragon::net::ucx {

// UCX logs to standard output, where it would spoil a manifest. From now on it logs to standard
// error if $UCX_LOG_LEVEL is set, and otherwise nowhere.
void capture_log();

// With the first error that UCX has logged on this thread since the last call, which says more.
std::string describe(const std::string& action, ucs_status_t status);

// Throws std::runtime_error unless the status is UCS_OK.
void require_ok(const std::string& action, ucs_status_t status);

}  // namespace dragon::net::ucx
