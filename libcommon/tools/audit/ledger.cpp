#include "tools/audit/ledger.h"

#include "base/error.h"
#include "base/limits.h"

namespace dragon::audit {
namespace {

// A new ledger keeps a CRC of each range to locate damage, at a cost of 512 bytes per GiB.
constexpr u64 kAuditRangeBytes = 16 * kMiB;

// The index is for finding where a file has moved from.
constexpr const char* kLedgerSchema = R"(
  CREATE TABLE settings (
    algorithm BLOB NOT NULL, range_bytes INTEGER NOT NULL, checksum INTEGER NOT NULL);
  CREATE TABLE files (
    path BLOB PRIMARY KEY, size INTEGER NOT NULL, mtime INTEGER NOT NULL, mtime_ns INTEGER NOT NULL,
    digest BLOB NOT NULL, verified INTEGER NOT NULL, recorded INTEGER NOT NULL,
    finding INTEGER NOT NULL, detail BLOB NOT NULL, dispute INTEGER NOT NULL,
    stamp INTEGER NOT NULL, ranges BLOB NOT NULL, checksum INTEGER NOT NULL
  ) WITHOUT ROWID;
  CREATE INDEX missing ON files (digest) WHERE finding = 4;)";
static_assert(static_cast<int>(FileStatus::missing) == 4);

Entry entry_in(const Database::Rows& row, bool with_ranges) {
  const auto status_in = [&](int column) {
    return static_cast<FileStatus>(
        std::min(static_cast<u64>(row.number(column)), static_cast<u64>(FileStatus::corrupt)));
  };
  return {row.bytes(0),
          {static_cast<u64>(row.number(1)),
           {row.number(2), static_cast<u32>(row.number(3))},
           row.bytes(4),
           with_ranges ? row.bytes(11) : ""},
          row.number(5),
          row.number(6),
          status_in(7),
          row.bytes(8),
          status_in(9),
          row.number(10)};
}

}  // namespace

Ledger::Ledger(const std::string& path, const std::optional<DigestSpec>& algorithm, bool may_create)
    : database_(path, Database::Kind::audit, kLedgerSchema + Journal::kSchema, may_create),
      journal_(database_, kJournaledFileBytesMin) {
  if (!database_.query("SELECT 1 FROM settings").next())
    database_.put("INSERT INTO settings VALUES (?, ?, ?)",
                  name_of(algorithm.value_or(DigestSpec())), static_cast<i64>(kAuditRangeBytes));
  Database::Rows settings = database_.query("SELECT * FROM settings");
  settings.next();
  const std::optional<DigestSpec> stored = spec_named(settings.bytes(0));
  const auto range_bytes = static_cast<u64>(settings.number(1));
  if (!settings.is_intact() || !stored || range_bytes < limits::kChunkBytesMin ||
      range_bytes > limits::kChunkBytesMax)
    throw Error(path, "its settings are damaged");
  if (algorithm && algorithm != stored)
    throw UsageError(path, "its digests are " + settings.bytes(0) + ", and that cannot change");
  recipe_ = std::make_shared<const Recipe>(
      Recipe{{*stored, {Algorithm::crc64nvme, CutMode::fixed_chunks, range_bytes}}});
  // Older ledgers lack this table, and older programs ignore it.
  database_.run(
      "CREATE TABLE IF NOT EXISTS zone_shifts"
      " (seconds INTEGER PRIMARY KEY, seen INTEGER NOT NULL, checksum INTEGER NOT NULL)");
  for (Database::Rows row = database_.query("SELECT * FROM zone_shifts"); row.next();) {
    if (!row.is_intact()) throw Error(path, "its table zone_shifts is damaged; restore a copy");
  }
  // A damaged path would make lookups miss, so verify every row's checksum first.
  for (Database::Rows row = database_.query("SELECT * FROM files"); row.next();) {
    if (!row.is_intact())
      throw Error(path, "its record of " + row.bytes(0) + " is damaged; restore a copy");
  }
}

Entry Ledger::at(const std::string& path) {
  std::optional<Entry> entry = find(path);
  if (!entry) throw Error(path, "its record has vanished, so the database is damaged");
  return std::move(*entry);
}

std::optional<Entry> Ledger::find(const std::string& path) {
  Database::Rows row = database_.query("SELECT * FROM files WHERE path = ?", path);
  return row.next() ? std::optional(entry_in(row, true)) : std::nullopt;
}

bool Ledger::has_missing() {
  return database_.query("SELECT 1 FROM files INDEXED BY missing WHERE finding = 4 LIMIT 1").next();
}

// All empty files have one digest, so for those the mtime must match too.
std::optional<Entry> Ledger::find_missing(const Content& content) {
  Database::Rows row = database_.query(
      "SELECT *, mtime = ?2 AND mtime_ns = ?3 AS same_time FROM"
      " (SELECT * FROM files INDEXED BY missing WHERE finding = 4 AND digest = ?1 AND stamp = 0 "
      "LIMIT 100)"
      " WHERE size != 0 OR same_time ORDER BY same_time DESC LIMIT 1",
      content.digest, content.modified.seconds, content.modified.nanoseconds);
  return row.next() ? std::optional(entry_in(row, false)) : std::nullopt;
}

void Ledger::put(const Entry& entry) {
  const Content& good = entry.good;
  database_.put("REPLACE INTO files VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)", entry.path,
                static_cast<i64>(good.size), good.modified.seconds, good.modified.nanoseconds,
                good.digest, entry.verified, entry.recorded, static_cast<i64>(entry.finding),
                entry.detail, static_cast<i64>(entry.unresolved_finding), entry.stamp, good.ranges);
}

void Ledger::erase(const std::string& path) {
  database_.run("DELETE FROM files WHERE path = ?", path);
}

void Ledger::discard_digests_recorded_at(i64 time) {
  for_each([&](Entry entry) {
    if (entry.recorded != time) return;
    entry.good.digest.clear();
    put(entry);
  });
}

void Ledger::note_zone_shift(std::chrono::seconds shift, i64 time) {
  database_.put("REPLACE INTO zone_shifts VALUES (?, ?, ?)", i64{shift.count()}, time);
}

bool Ledger::has_zone_shift_after(std::chrono::seconds shift, i64 time) {
  Database::Rows row = database_.query("SELECT * FROM zone_shifts WHERE seconds = ? AND seen > ?",
                                       i64{shift.count()}, time);
  return row.next();
}

std::vector<Entry> Ledger::entries_after(const std::string& path) {
  std::vector<Entry> entries;
  for (Database::Rows row = database_.query(
           "SELECT path, size, mtime, mtime_ns, digest, verified, recorded, finding, detail,"
           " dispute, stamp"
           " FROM files WHERE path > ? ORDER BY path LIMIT 256",
           path);
       row.next();)
    entries.push_back(entry_in(row, false));
  return entries;
}

void Ledger::for_each(const std::function<void(const Entry&)>& use) {
  for (std::vector<Entry> entries = entries_after(""); !entries.empty();
       entries = entries_after(entries.back().path)) {
    for (const Entry& entry : entries) use(entry);
  }
}

}  // namespace dragon::audit
