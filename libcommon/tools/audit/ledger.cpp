#include "tools/audit/ledger.h"

#include <bit>

#include "base/error.h"
#include "tools/audit/schema.h"

namespace dragon::audit {
namespace {

// A new ledger keeps a CRC of each range to locate damage, at a cost of 512 bytes per GiB.
constexpr u64 kAuditRangeBytes = 16 * kMiB;

}  // namespace

Ledger::Ledger(const std::string& path, Database::Access access,
               const std::function<DigestSpec()>& algorithm)
    : database_(path, ledger_schema(), access), journal_(database_, kJournaledFileBytesMin) {
  if (access == Database::Access::create && !database_.query("SELECT 1 FROM settings").next())
    database_.put("INSERT INTO settings VALUES (?, ?, ?)", name_of(algorithm()),
                  static_cast<i64>(kAuditRangeBytes));
  read_settings();
  if (database_.version() == kSchemaVersion) {
    read_state();
  } else {
    state_.has_listed = !is_empty();
    if (access == Database::Access::read) return;
    migrate(database_);
    set_state(state_);
  }
  for (Database::Rows row = database_.query("SELECT * FROM zone_shifts"); row.next();)
    require_intact(row, database_, "zone_shifts");
}

void Ledger::read_settings() {
  Database::Rows settings = database_.query("SELECT * FROM settings");
  const std::optional<DigestSpec> stored =
      settings.next() && settings.is_intact() ? spec_named(settings.bytes(0)) : std::nullopt;
  const auto range_bytes = static_cast<u64>(settings.number(1));
  if (!stored || range_bytes < limits::kChunkBytesMin || range_bytes > limits::kChunkBytesMax)
    throw Error(database_.path(), "its settings are damaged");
  recipe_ = std::make_shared<const Recipe>(
      Recipe{{*stored, {Algorithm::crc64nvme, CutMode::fixed_chunks, range_bytes}}});
}

void Ledger::read_state() {
  Database::Rows row = database_.query("SELECT * FROM state");
  if (!row.next()) return;
  require_intact(row, database_, "state");
  state_ = {row.number(1) != 0, row.number(2), row.bytes(3),
            row.number(4),      row.bytes(5),  std::bit_cast<double>(row.number(6))};
}

void Ledger::set_state(TreeState state) {
  state_ = std::move(state);
  database_.put("REPLACE INTO state VALUES (?, ?, ?, ?, ?, ?, ?, ?)", i64{1},
                i64{state_.has_listed}, state_.listing_began, state_.next_path,
                state_.unreadable_places, state_.mass_change,
                std::bit_cast<i64>(state_.mass_change_limit));
}

std::optional<Entry> Ledger::find(const std::string& path) {
  Database::Rows row = database_.query("SELECT * FROM files WHERE path = ?", path);
  return row.next() ? std::optional(entry_in(row, database_)) : std::nullopt;
}

Entry Ledger::at(const std::string& path) {
  std::optional<Entry> entry = find(path);
  if (!entry) throw Error(path, "its record has vanished, so the database is damaged");
  return std::move(*entry);
}

void Ledger::put(const Entry& entry) { put_entry(database_, entry); }

void Ledger::erase(const std::string& path) {
  database_.run("DELETE FROM files WHERE path = ?", path);
  journal_.forget_relative(path);
}

bool Ledger::is_empty() { return !database_.query("SELECT 1 FROM files LIMIT 1").next(); }

void Ledger::visit_rows(const char* sql, const Visitor& visit) {
  for (std::string after;;) {
    std::vector<Entry> entries;
    for (Database::Rows row = database_.query(sql, after); row.next();)
      entries.push_back(entry_in(row, database_));
    if (entries.empty()) return;
    for (const Entry& entry : entries) visit(entry);
    after = entries.back().path;
  }
}

void Ledger::for_each(const Visitor& visit) {
  visit_rows("SELECT * FROM files WHERE path > ? ORDER BY path LIMIT 256", visit);
}

// The outer join makes a damaged path in the index an error, where SQLite would skip the finding.
void Ledger::for_each_finding(const Visitor& visit) {
  visit_rows(
      "SELECT files.* FROM (SELECT path AS name FROM files INDEXED BY findings"
      " WHERE finding != 0 AND path > ? ORDER BY path LIMIT 256)"
      " LEFT JOIN files ON path = name ORDER BY name",
      visit);
}

// All empty files have one digest, so for those the mtime must match too.
std::optional<Entry> Ledger::find_absent(const Content& content) {
  const auto size = static_cast<i64>(content.size);
  Database::Rows same_time = database_.query(
      "SELECT * FROM files INDEXED BY missing WHERE finding = 4 AND digest = ? AND mtime = ?"
      " AND mtime_ns = ? AND size = ? AND stamp = 0",
      content.digest, content.modified.seconds, content.modified.nanoseconds, size);
  if (same_time.next()) return entry_in(same_time, database_);
  if (size == 0) return {};
  Database::Rows any_time = database_.query(
      "SELECT * FROM files INDEXED BY missing"
      " WHERE finding = 4 AND digest = ? AND size = ? AND stamp = 0",
      content.digest, size);
  return any_time.next() ? std::optional(entry_in(any_time, database_)) : std::nullopt;
}

bool Ledger::has_missing() {
  return database_.query("SELECT 1 FROM files INDEXED BY missing WHERE finding = 4 LIMIT 1").next();
}

u64 Ledger::count_present() {
  Database::Rows count =
      database_.query("SELECT count(*) FROM files WHERE finding != 4 OR stamp != 0");
  return count.next() ? static_cast<u64>(count.number(0)) : 0;
}

// `0` is the character after `/`.
bool Ledger::has_present_beneath(const std::string& directory) {
  return database_
      .query("SELECT 1 FROM files WHERE path > ? AND path < ? AND (finding != 4 OR stamp != 0)",
             directory + "/", directory + "0")
      .next();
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

void require_intact(const Database::Rows& row, const Database& database, const char* table) {
  if (!row.is_intact())
    throw Error(database.path(), std::string("its table ") + table + " is damaged; restore a copy");
}

}  // namespace dragon::audit
