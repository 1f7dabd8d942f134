// The last runs of dragon-audit, for --summary. Belongs to the database's thread.
#pragma once

#include <vector>

#include "io/database.h"

namespace dragon::audit {

// Times are in milliseconds.
struct RunRecord {
  i64 id = 0;  // 0 until it is saved.
  i64 started = 0;
  i64 ended = 0;  // 0 while it runs, and if it was killed or ended with an error.
  i64 bytes_read = 0;
  i64 reading_time = 0;
  i64 timeouts = 0;  // Files whose storage did not answer.
};

// Adds or updates it, and drops the oldest runs.
void save_run(Database& database, RunRecord& run);
// The newest first.
std::vector<RunRecord> recent_runs(Database& database);

}  // namespace dragon::audit
