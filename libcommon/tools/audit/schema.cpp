#include "tools/audit/schema.h"

#include <algorithm>
#include <charconv>

#include "base/error.h"
#include "base/text.h"
#include "engine/journal.h"
#include "protocol/entries.h"

namespace dragon::audit {
namespace {

// The last column of each table is the checksum that Database::put() adds.
constexpr const char* kSettingsTable = R"(
  CREATE TABLE settings (
    algorithm BLOB NOT NULL, range_bytes INTEGER NOT NULL, checksum INTEGER NOT NULL);)";

// Version 1 has the columns of `files` up to `ranges`, and it may have `zone_shifts`.
constexpr int kFileColumnsInVersion1 = 13;
constexpr const char* kTablesOfVersion2 = R"(
  CREATE TABLE files (
    path BLOB PRIMARY KEY, size INTEGER NOT NULL, mtime INTEGER NOT NULL, mtime_ns INTEGER NOT NULL,
    digest BLOB NOT NULL, verified INTEGER NOT NULL, recorded INTEGER NOT NULL,
    finding INTEGER NOT NULL, detail BLOB NOT NULL, dispute INTEGER NOT NULL,
    stamp INTEGER NOT NULL, ranges BLOB NOT NULL, ctime INTEGER NOT NULL, ctime_ns INTEGER NOT NULL,
    listed_stamp INTEGER NOT NULL, handle BLOB NOT NULL, pending INTEGER NOT NULL,
    repair INTEGER NOT NULL, damage BLOB NOT NULL, import BLOB NOT NULL, checksum INTEGER NOT NULL
  ) WITHOUT ROWID;
  CREATE INDEX findings ON files (path) WHERE finding != 0;
  CREATE INDEX missing ON files (digest, mtime, mtime_ns) WHERE finding = 4;
  CREATE INDEX repaired ON files (repair) WHERE repair != 0;
  CREATE TABLE IF NOT EXISTS zone_shifts (
    seconds INTEGER PRIMARY KEY, seen INTEGER NOT NULL, checksum INTEGER NOT NULL);
  CREATE TABLE state (
    id INTEGER PRIMARY KEY, has_listed INTEGER NOT NULL, listing_began INTEGER NOT NULL,
    next_path BLOB NOT NULL, unreadable_places INTEGER NOT NULL, mass_change BLOB NOT NULL,
    mass_change_limit INTEGER NOT NULL, checksum INTEGER NOT NULL);
  CREATE TABLE changes (
    path BLOB PRIMARY KEY, kind INTEGER NOT NULL, size INTEGER NOT NULL, mtime INTEGER NOT NULL,
    mtime_ns INTEGER NOT NULL, stamp INTEGER NOT NULL, listed_stamp INTEGER NOT NULL,
    handle BLOB NOT NULL, detail BLOB NOT NULL, checksum INTEGER NOT NULL
  ) WITHOUT ROWID;
  CREATE TABLE runs (
    id INTEGER PRIMARY KEY, started INTEGER NOT NULL, ended INTEGER NOT NULL,
    bytes_read INTEGER NOT NULL, reading_time INTEGER NOT NULL, timeouts INTEGER NOT NULL,
    checksum INTEGER NOT NULL);
  CREATE TABLE imports (manifest_digest BLOB PRIMARY KEY, checksum INTEGER NOT NULL);
  CREATE TABLE repairs (
    id INTEGER PRIMARY KEY, stage INTEGER NOT NULL, record BLOB NOT NULL,
    checksum INTEGER NOT NULL);
  CREATE TABLE patches (
    repair INTEGER NOT NULL, offset INTEGER NOT NULL, old_bytes BLOB NOT NULL,
    new_bytes BLOB NOT NULL, checksum INTEGER NOT NULL, PRIMARY KEY (repair, offset));)";
static_assert(static_cast<int>(FileStatus::missing) == 4);

std::string encoded(const ByteRanges& ranges) {
  protocol::Writer out;
  for (const auto& [begin, end] : ranges.all()) {
    out.put(begin);
    out.put(end);
  }
  return std::string(as_text(out.bytes()));
}

ByteRanges decoded_ranges(std::string_view bytes) {
  ByteRanges ranges;
  for (protocol::Reader in(as_bytes(bytes)); in.bytes_left() != 0;) {
    const auto begin = in.get<u64>();
    ranges.add(begin, in.get<u64>());
  }
  return ranges;
}

std::string encoded(const std::optional<Import>& imported) {
  if (!imported) return "";
  protocol::Writer out;
  protocol::put_time(out, imported->manifest_time);
  out.put_text(imported->digest);
  out.put(u8{imported->is_guess});
  for (const DigestSpec& spec : imported->specs) {
    out.put_text(name_of(spec));
    out.put(static_cast<u8>(spec.cut_mode));
    out.put(spec.bytes);
  }
  return std::string(as_text(out.bytes()));
}

std::optional<Import> decoded_import(std::string_view bytes) {
  if (bytes.empty()) return {};
  protocol::Reader in(as_bytes(bytes));
  Import imported{protocol::get_time(in), in.get_text(), {}, in.get<u8>() != 0};
  while (in.bytes_left() != 0) {
    const Algorithm algorithm = spec_named(in.get_text()).value().algorithm;
    imported.specs.push_back({algorithm, static_cast<CutMode>(in.get<u8>()), in.get<u64>()});
  }
  return imported;
}

// Version 1 has a finding's ranges only in its text, as in `bytes 0-4095, 8192-12287`.
ByteRanges ranges_in_text(const std::string& text) {
  std::vector<ByteRange> found;
  for (size_t dash = 0; (dash = text.find('-', dash + 1)) != std::string::npos;) {
    ByteRange range;
    if (std::from_chars(&text[text.rfind(' ', dash) + 1], &text[dash], range.begin).ec ==
            std::errc() &&
        std::from_chars(&text[dash + 1], &text[text.size()], range.end).ec == std::errc())
      found.push_back(range);
  }
  std::ranges::sort(found, {}, &ByteRange::begin);
  ByteRanges ranges;
  for (const auto& [first, last] : found) ranges.add(first, last + 1);
  return ranges;
}

template <class Enum>
Enum enum_in(const Database::Rows& row, int column, Enum last) {
  return static_cast<Enum>(std::min(static_cast<u64>(row.number(column)), static_cast<u64>(last)));
}

}  // namespace

Database::Schema ledger_schema() {
  return {Database::Kind::audit, kSchemaVersion,
          kSettingsTable + Journal::kSchema + kTablesOfVersion2};
}

Entry entry_in(const Database::Rows& row, const Database& database) {
  if (!row.is_intact())
    throw Error(database.path(), "its record of " + row.bytes(0) + " is damaged; restore a copy");
  const auto time_in = [&](int column) {
    return Timestamp{row.number(column), static_cast<u32>(row.number(column + 1))};
  };
  // Not one initializer: GCC 12 destroys a nested aggregate twice if a later member throws.
  Entry entry;
  entry.path = row.bytes(0);
  entry.good.size = static_cast<u64>(row.number(1));
  entry.good.modified = time_in(2);
  entry.good.digest = row.bytes(4);
  entry.verified = row.number(5);
  entry.recorded = row.number(6);
  entry.finding = enum_in(row, 7, FileStatus::corrupt);
  entry.detail = row.bytes(8);
  entry.unresolved_finding = enum_in(row, 9, FileStatus::corrupt);
  entry.stamp = row.number(10);
  entry.good.ranges = row.bytes(11);
  if (row.columns() == kFileColumnsInVersion1) {
    if (entry.finding >= FileStatus::unreadable) entry.damage = ranges_in_text(entry.detail);
    return entry;
  }
  entry.good.changed = time_in(12);
  entry.listed_stamp = row.number(14);
  entry.handle = row.bytes(15);
  entry.pending = enum_in(row, 16, Pending::final_reading);
  entry.repair = row.number(17);
  entry.damage = decoded_ranges(row.view(18));
  entry.imported = decoded_import(row.view(19));
  return entry;
}

void put_entry(Database& database, const Entry& entry) {
  const Content& good = entry.good;
  database.put(
      "REPLACE INTO files VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
      entry.path, static_cast<i64>(good.size), good.modified.seconds, good.modified.nanoseconds,
      good.digest, entry.verified, entry.recorded, static_cast<i64>(entry.finding), entry.detail,
      static_cast<i64>(entry.unresolved_finding), entry.stamp, good.ranges, good.changed.seconds,
      good.changed.nanoseconds, entry.listed_stamp, entry.handle, static_cast<i64>(entry.pending),
      entry.repair, encoded(entry.damage), encoded(entry.imported));
}

void migrate(Database& database) {
  database.execute("DROP INDEX missing; ALTER TABLE files RENAME TO old_files");
  database.execute(kTablesOfVersion2);
  for (Database::Rows row = database.query("SELECT * FROM old_files"); row.next();)
    put_entry(database, entry_in(row, database));
  database.execute("DROP TABLE old_files; PRAGMA user_version = " + std::to_string(kSchemaVersion));
}

}  // namespace dragon::audit
