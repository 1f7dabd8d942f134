#include "tools/audit/likely_moves.h"

#include <fmt/core.h>

#include "tools/audit/path_set.h"
#include "tools/audit/schema.h"

namespace dragon::audit {
namespace {

std::string_view file_name_of(const Entry& entry) {
  return std::string_view(entry.path).substr(entry.path.rfind('/') + 1);
}

// What the two files of a pair may have in common. The stronger evidence sorts first.
std::vector<std::string> keys_of(const Entry& entry) {
  const Content& good = entry.good;
  const std::string stat =
      fmt::format("{} {}.{}", good.size, good.modified.seconds, good.modified.nanoseconds);
  std::vector<std::string> keys{fmt::format("2 {} {}", stat, file_name_of(entry)), "3 " + stat};
  if (is_absent(entry) && entry.imported) keys.push_back("1 " + entry.imported->digest);
  if (!is_absent(entry) && good.size != 0) keys.push_back("1 " + good.digest);
  return keys;
}

// Handles that differ prove that it is another file, though perhaps a copy, as after a move between
// file systems. Only the same name and a time in fractions of a second make that likely.
bool may_be_same_file(const Entry& gone, const Entry& arrival) {
  return gone.handle.empty() || arrival.handle.empty() ||
         (file_name_of(gone) == file_name_of(arrival) && gone.good.modified.nanoseconds != 0);
}

// Nullopt if the new file is not to take over the entry of the absent one, or not yet.
std::optional<Entry> joined(const Context& context, const Entry& gone, const Entry& arrival) {
  Entry entry = arrival;
  entry.finding = FileStatus::ok;
  if (gone.imported && gone.imported->digest == arrival.good.digest) return entry;
  if (!may_be_same_file(gone, arrival)) return {};
  if (gone.good.digest.empty()) return gone.imported ? std::nullopt : std::optional(entry);
  if (arrival.good.digest.empty()) return {};
  entry.recorded = gone.recorded;
  if (arrival.good.digest == gone.good.digest) return entry;
  entry.good = gone.good;
  note_damage(entry, {arrival.good, arrival.stamp}, context.start, context.ledger.range_bytes());
  return entry;
}

}  // namespace

void follow_likely_moves(const Context& context) {
  Ledger& ledger = context.ledger;
  if (!ledger.has_missing()) return;
  Database keys("CREATE TABLE keys (key BLOB, path BLOB, is_gone INTEGER)");
  for (Database::Rows row = ledger.database().query(
           "SELECT * FROM files WHERE (finding = 4 AND stamp = 0 AND pending = 0)"
           " OR (finding <= 1 AND import = x'' AND (recorded = ? OR digest = x''))",
           context.start);
       row.next();) {
    const Entry entry = entry_in(row, ledger.database());
    for (const std::string& key : keys_of(entry))
      keys.run("INSERT INTO keys VALUES (?, ?, ?)", key, entry.path, i64{is_absent(entry)});
  }
  PathSet paired;
  for (Database::Rows pair = keys.query(
           "SELECT max(path) FILTER (WHERE is_gone), max(path) FILTER (WHERE NOT is_gone) FROM keys"
           " GROUP BY key HAVING count(*) = 2 AND sum(is_gone) = 1 ORDER BY key");
       pair.next();) {
    const std::optional<Entry> gone = ledger.find(pair.bytes(0));
    if (!gone || paired.contains(pair.bytes(1))) continue;
    std::optional<Entry> entry = joined(context, *gone, ledger.at(pair.bytes(1)));
    if (!entry) continue;
    paired.add(entry->path);
    const std::string detail = "from " + context.prefix + gone->path;
    if (!note_move(*entry, detail, context.settings.failing))
      context.events.on_file_status(FileStatus::moved, entry->path, detail);
    ledger.erase(gone->path);
    ledger.put(*entry);
  }
}

}  // namespace dragon::audit
