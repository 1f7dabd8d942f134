#include "tools/audit/renames.h"

#include <fcntl.h>

#include "base/io_watchdog.h"
#include "io/write_barrier.h"
#include "tools/audit/changes.h"
#include "tools/audit/handles.h"
#include "tools/audit/rules.h"
#include "tools/audit/schema.h"

namespace dragon::audit {
namespace {

// `departures` has a copy of each entry whose file is no longer at its path, so that files can
// swap their names. A move `needs_room` if the entry at its target must not be overwritten.
constexpr const char* kRenameTables = R"(
  CREATE TEMP TABLE departures AS
    SELECT files.* FROM changes CROSS JOIN files USING (path)
    WHERE kind IN (0, 1) AND files.handle != x'' AND files.handle != changes.handle;
  CREATE INDEX temp.departures_by_handle ON departures (handle, path);
  CREATE TEMP TABLE unclaimed (handle BLOB, path BLOB, PRIMARY KEY (handle, path)) WITHOUT ROWID;
  INSERT INTO unclaimed SELECT handle, path FROM departures;
  CREATE TEMP TABLE moves (target BLOB PRIMARY KEY, source BLOB UNIQUE, needs_room INTEGER);)";
// The recorded names that were last seen present, of files that were seen under another name too.
constexpr const char* kOldNamesTable = R"(
  CREATE TEMP TABLE old_names AS SELECT path FROM files
    WHERE handle IN (SELECT handle FROM changes LEFT JOIN files AS recorded USING (path, handle)
                     WHERE handle != x'' AND recorded.path IS NULL)
    AND path NOT IN (SELECT path FROM changes WHERE kind != 0))";
static_assert(static_cast<int>(Change::Kind::present) == 0);
static_assert(static_cast<int>(Change::Kind::gone) == 1);

// Hard links share a handle. Their old and new names are paired in order.
std::optional<std::string> claim_departure(Database& database, const std::string& handle) {
  std::string path;
  if (Database::Rows row =
          database.query("SELECT path FROM unclaimed WHERE handle = ? ORDER BY path", handle);
      row.next())
    path = row.bytes(0);
  if (path.empty()) return {};
  database.run("DELETE FROM unclaimed WHERE handle = ? AND path = ?", handle, path);
  return path;
}

// A rename over another file is an edit of that file, so it must neither close a finding nor get
// round --fail-on modified. That does not apply if the other file's entry moves away too.
void find_moves(const Context& context, Changes& changes) {
  Database& database = context.ledger.database();
  changes.for_each([&](const Change& change) {
    if (change.handle.empty()) return;
    const std::optional<Entry> entry = context.ledger.find(change.path);
    if (entry && entry->handle == change.handle) return;
    const std::optional<std::string> source = claim_departure(database, change.handle);
    if (!source) return;
    const bool needs_room = entry && (entry->finding != FileStatus::ok ||
                                      context.settings.failing.contains(FileStatus::modified));
    database.run("INSERT INTO moves VALUES (?, ?, ?)", change.path, *source, i64{needs_room});
  });
  do {
    database.run("DELETE FROM moves WHERE needs_room AND target NOT IN (SELECT source FROM moves)");
  } while (database.rows_changed() != 0);
}

Overwritten count_overwritten(const Context& context) {
  Overwritten count;
  for (Database::Rows move = context.ledger.database().query(
           "SELECT source, target FROM moves WHERE target NOT IN (SELECT source FROM moves)");
       move.next();) {
    const std::optional<Entry> target = context.ledger.find(move.bytes(1));
    if (!target || is_absent(*target) ||
        target->good.digest == context.ledger.find(move.bytes(0)).value().good.digest)
      continue;
    ++count.files;
    if (!context.settings.accepts(target->path)) ++count.unaccepted_files;
  }
  return count;
}

void move_entry(Ledger& ledger, Changes& changes, const std::string& source, Change target) {
  Database::Rows row = ledger.database().query(
      "SELECT * FROM departures WHERE handle = ? AND path = ?", target.handle, source);
  row.next();
  Entry entry = entry_in(row, ledger.database());
  entry.path = target.path;
  ledger.put(entry);
  target.detail = source;
  changes.put(target);
  if (changes.find(source).value().kind == Change::Kind::present) return;
  ledger.erase(source);
  changes.erase(source);
}

// The change time of the nearest directory above the file that still exists.
std::optional<Timestamp> last_change_above(const std::string& path, size_t root_bytes) {
  const WatchedCall call(path);
  for (size_t slash = path.rfind('/');; slash = path.rfind('/', slash - 1)) {
    try {
      return identity_of(
                 status_of(Root().open_directory(path.substr(0, slash + 1), root_bytes, O_PATH)))
          .changed;
    } catch (const InputError&) {
      if (slash < root_bytes) return {};
    }
  }
}

}  // namespace

Overwritten follow_renames(const Context& context) {
  Database& database = context.ledger.database();
  Changes changes(database);
  database.execute(kRenameTables);
  if (database.query("SELECT 1 FROM unclaimed").next()) find_moves(context, changes);
  const Overwritten overwritten = count_overwritten(context);
  for (Database::Rows move = database.query("SELECT source, target FROM moves"); move.next();)
    move_entry(context.ledger, changes, move.bytes(0), changes.find(move.bytes(1)).value());
  database.execute("DROP TABLE departures; DROP TABLE unclaimed; DROP TABLE moves");
  return overwritten;
}

void check_old_names(const Context& context) {
  Database& database = context.ledger.database();
  database.execute(kOldNamesTable);
  const Root here;
  Opener opener(here);
  Handles handles;
  Changes changes(database);
  for (Database::Rows row = database.query("SELECT path FROM old_names"); row.next();) {
    try {
      const File file =
          opener.examine_again({context.prefix + row.bytes(0), context.prefix.size()});
      changes.put({row.bytes(0), Change::Kind::present, FileStat::of(file.identity),
                   handles.listed_stamp_of(file), handles.of(file)});
    } catch (const InputError& error) {
      if (error.is_absence() || error.is_wrong_type())
        changes.put({row.bytes(0), Change::Kind::gone});
    }
  }
  database.execute("DROP TABLE old_names");
}

void postpone_possible_renames(const Context& context) {
  const Timestamp began = timestamp_of(context.ledger.state().listing_began);
  Changes changes(context.ledger.database());
  changes.for_each([&](const Change& change) {
    std::optional<Entry> entry =
        change.kind == Change::Kind::gone ? context.ledger.find(change.path) : std::nullopt;
    if (!entry || is_absent(*entry) || entry->pending == Pending::second_listing) return;
    const auto changed = last_change_above(context.prefix + change.path, context.prefix.size());
    if (!changed || began - *changed >= timestamp_resolution(*changed)) return;
    entry->pending = Pending::second_listing;
    context.ledger.put(*entry);
    changes.erase(change.path);
  });
}

}  // namespace dragon::audit
