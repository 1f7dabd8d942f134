// Which machine this is. For any thread.
#pragma once

#include <string>

namespace dragon {

std::string host_name();

// A hash of /etc/machine-id, which is confidential. Distinguishes machines with the same host name.
std::string machine_id();

// Random, and new at each boot. Processes with the same one share a kernel, even in containers, and
// so their device numbers can be compared. Empty if it is unknown.
std::string boot_id();

inline bool is_this_machine(const std::string& host, const std::string& id) {
  return host == host_name() && id == machine_id();
}

}  // namespace dragon
