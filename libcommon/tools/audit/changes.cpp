#include "tools/audit/changes.h"

namespace dragon::audit {

void Changes::put(const Change& change) {
  const FileStat& seen = change.seen;
  database_.put("REPLACE INTO changes VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)", change.path,
                static_cast<i64>(change.kind), static_cast<i64>(seen.size), seen.modified.seconds,
                seen.modified.nanoseconds, seen.stamp, change.listed_stamp, change.handle,
                change.detail);
}

std::optional<Change> Changes::find(const std::string& path) {
  Database::Rows row = database_.query("SELECT * FROM changes WHERE path = ?", path);
  return row.next() ? std::optional(change_in(row)) : std::nullopt;
}

void Changes::erase(const std::string& path) {
  database_.run("DELETE FROM changes WHERE path = ?", path);
}

void Changes::clear() { database_.run("DELETE FROM changes"); }

void Changes::for_each(const std::function<void(const Change&)>& visit) {
  for (std::string after;;) {
    std::vector<Change> batch;
    for (Database::Rows row =
             database_.query("SELECT * FROM changes WHERE path > ? ORDER BY path LIMIT 256", after);
         row.next();)
      batch.push_back(change_in(row));
    if (batch.empty()) return;
    for (const Change& change : batch) visit(change);
    after = batch.back().path;
  }
}

Change Changes::change_in(const Database::Rows& row) const {
  require_intact(row, database_, "changes");
  return {row.bytes(0),
          static_cast<Change::Kind>(row.number(1)),
          {static_cast<u64>(row.number(2)),
           {row.number(3), static_cast<u32>(row.number(4))},
           row.number(5)},
          row.number(6),
          row.bytes(7),
          row.bytes(8)};
}

}  // namespace dragon::audit
