// Why one file is not repaired. The run goes on with the next.
#pragma once

#include <string>

namespace dragon::audit {

struct Refusal {
  std::string reason;
  int error_number = 0;  // If a system call has failed.
};

}  // namespace dragon::audit
