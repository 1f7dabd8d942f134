#include "tools/audit/run_history.h"

#include "tools/audit/ledger.h"
#include "tools/audit/schema.h"

namespace dragon::audit {

void save_run(Database& database, RunRecord& run) {
  // Enough to reach back to a weekly run past quick ones every ten minutes.
  constexpr i64 kRunsKept = 1100;
  if (run.id == 0) {
    Database::Rows last = database.query("SELECT max(id) FROM runs");
    run.id = (last.next() ? last.number(0) : 0) + 1;
  }
  database.run("DELETE FROM runs WHERE id <= ?", run.id - kRunsKept);
  database.put("REPLACE INTO runs VALUES (?, ?, ?, ?, ?, ?, ?)", run.id, run.started, run.ended,
               run.bytes_read, run.reading_time, run.timeouts);
}

std::vector<RunRecord> recent_runs(Database& database) {
  std::vector<RunRecord> runs;
  if (database.version() < kSchemaVersion) return runs;
  for (Database::Rows row = database.query("SELECT * FROM runs ORDER BY id DESC"); row.next();) {
    require_intact(row, database, "runs");
    runs.push_back(
        {row.number(0), row.number(1), row.number(2), row.number(3), row.number(4), row.number(5)});
  }
  return runs;
}

}  // namespace dragon::audit
