// Reads the files of a ReadQueue, and records what it finds in the ledger.
#pragma once

#include "tools/audit/read_queue.h"
#include "tools/audit/run_state.h"

namespace dragon::audit {

// It commits as it goes. Returns false if it has stopped at `urgent_until` with urgent files left.
bool read_files(const Context& context, RunState& state, ReadQueue& queue,
                std::optional<Clock::time_point> urgent_until = {});

}  // namespace dragon::audit
