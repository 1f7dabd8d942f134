// What --stats writes.
#pragma once

#include "engine/run.h"

namespace dragon {

// One JSON object, and a newline.
std::string stats_json(const Outcome& outcome, const WorkerSettings& settings);

}  // namespace dragon
