#include "tools/audit/mass_change.h"

#include <fmt/core.h>

#include "tools/audit/changes.h"
#include "tools/audit/rules.h"

namespace dragon::audit {
namespace {

// A time that has only been rounded or moved to another zone is no sign of an edit. An imported
// file has no recorded time, and is judged by the manifest's.
bool is_newly_modified(const Entry& entry, const Change& change) {
  if (entry.imported && entry.listed_stamp == 0)
    return entry.imported->manifest_time < change.seen.modified;
  return entry.listed_stamp != change.listed_stamp &&
         (entry.good.size != change.seen.size ||
          !zone_shift(entry.good.modified, change.seen.modified));
}

}  // namespace

std::string ChangeCount::text() const {
  return fmt::format("of {}, {} modified and {} gone: {:.1f}%", counted(recorded, "recorded file"),
                     modified, gone,
                     100 * static_cast<double>(modified + gone) / static_cast<double>(recorded));
}

// Where handles cannot follow a rename, a new file with the size and time of one that is gone is
// taken for one. If reading it shows otherwise, the old one stays MISSING or is CORRUPT.
ChangeCount count_changes(const Context& context, ChangeCount count, bool is_accepting) {
  Database unpaired(
      "CREATE TABLE files (size INTEGER, mtime INTEGER, mtime_ns INTEGER, is_gone INTEGER)");
  const auto add = [&](u64 size, const Timestamp& modified, bool is_gone) {
    unpaired.run("INSERT INTO files VALUES (?, ?, ?, ?)", static_cast<i64>(size), modified.seconds,
                 modified.nanoseconds, i64{is_gone});
  };
  count.recorded = std::max<u64>(count.recorded, 1);
  Changes(context.ledger.database()).for_each([&](const Change& change) {
    const std::optional<Entry> entry = context.ledger.find(change.path);
    if (!entry && change.kind == Change::Kind::present)
      add(change.seen.size, change.seen.modified, false);
    if (!entry || is_absent(*entry) || (is_accepting && context.settings.accepts(change.path)))
      return;
    if (change.kind == Change::Kind::gone) add(entry->good.size, entry->good.modified, true);
    if (change.kind == Change::Kind::present && is_newly_modified(*entry, change)) ++count.modified;
  });
  Database::Rows gone = unpaired.query(
      "SELECT sum(max(excess, 0)) FROM"
      " (SELECT sum(2 * is_gone - 1) AS excess FROM files GROUP BY size, mtime, mtime_ns)");
  count.gone = gone.next() ? static_cast<u64>(gone.number(0)) : 0;
  return count;
}

}  // namespace dragon::audit
