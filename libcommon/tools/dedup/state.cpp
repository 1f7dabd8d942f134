#include "tools/dedup/state.h"

#include <fmt/core.h>

#include "tools/dedup/reading.h"

namespace dragon::dedup {
namespace {

constexpr std::chrono::microseconds kUnusedRecordLife = std::chrono::days(90);

constexpr const char* kStateSchema = R"(
  CREATE TABLE files (
    key BLOB PRIMARY KEY, version BLOB NOT NULL, made INTEGER NOT NULL, used INTEGER NOT NULL
  ) WITHOUT ROWID;
  CREATE TABLE digests (
    key BLOB NOT NULL, start INTEGER NOT NULL, digests BLOB NOT NULL, checksum INTEGER NOT NULL,
    PRIMARY KEY (key, start)))";

std::string version_of(const File& file) {
  const auto& [device, inode, size, modified, changed] = file.identity;
  return fmt::format("{} {}.{} {}.{}", size, modified.seconds, modified.nanoseconds,
                     changed.seconds, changed.nanoseconds);
}

}  // namespace

State::State(const std::string& path, u64 chunk_bytes)
    : database_(path, {Database::Kind::dedup_state, 1, kStateSchema}, Database::Access::create),
      chunk_bytes_(chunk_bytes),
      now_(std::chrono::system_clock::now().time_since_epoch() / std::chrono::microseconds(1)) {}

// The device number is left out, since it can change at each mount. Files of two file systems may
// then have one key, but hardly one version too.
std::string State::key_of(const File& file) const {
  return fmt::format("{} {} {}", chunk_bytes_, file.identity.inode, file.handle);
}

bool State::load(const File& file, const Visitor& visit) {
  const std::string key = key_of(file);
  database_.run("UPDATE files SET used = ? WHERE key = ? AND version = ?", now_, key,
                version_of(file));
  if (database_.rows_changed() == 0 || !has_all_digests(key, file.identity.size)) return false;
  for (Database::Rows row =
           database_.query("SELECT start, digests FROM digests WHERE key = ? ORDER BY start", key);
       row.next();)
    visit(row.count(0), row.view(1));
  return true;
}

bool State::has_all_digests(const std::string& key, u64 file_bytes) {
  const u64 piece_bytes = chunk_bytes_ != 0 ? chunk_bytes_ : file_bytes;
  u64 end = 0;
  for (Database::Rows row =
           database_.query("SELECT * FROM digests WHERE key = ? ORDER BY start", key);
       row.next(); end += row.view(2).size() / kDigestBytes * piece_bytes) {
    if (!row.is_intact() || row.count(1) != end) return false;
  }
  return end == divide_up(file_bytes, piece_bytes) * piece_bytes;
}

void State::add(const File& file, u64 offset, std::string_view digests) {
  const std::string key = key_of(file);
  if (offset == 0) remove(key);
  database_.put("REPLACE INTO digests VALUES (?, ?, ?, ?)", key, static_cast<i64>(offset), digests);
}

void State::keep(const File& file) {
  database_.run("REPLACE INTO files VALUES (?1, ?2, ?3, ?3)", key_of(file), version_of(file), now_);
}

void State::forget(const File& file) { remove(key_of(file)); }

void State::remove(const std::string& key) {
  database_.run("DELETE FROM files WHERE key = ?", key);
  database_.run("DELETE FROM digests WHERE key = ?", key);
}

void State::forget_this_run() {
  database_.run("DELETE FROM files WHERE made = ?", now_);
  commit();
}

void State::close() {
  database_.run("DELETE FROM files WHERE used < ?", now_ - kUnusedRecordLife.count());
  database_.run("DELETE FROM digests WHERE key NOT IN (SELECT key FROM files)");
  database_.checkpoint();
}

}  // namespace dragon::dedup
