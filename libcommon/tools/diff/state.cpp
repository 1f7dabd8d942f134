#include "tools/diff/state.h"

#include <endian.h>

#include "base/random.h"
#include "base/short_digest.h"
#include "protocol/codec.h"

namespace dragon::diff {
namespace {

constexpr size_t kFingerprintBytes = 16;

// A damaged row cannot give a false match, since its fingerprint would no longer be the files' own.
constexpr const char* kStateSchema = R"(
  CREATE TABLE matches (
    key BLOB PRIMARY KEY, fingerprint BLOB NOT NULL, was_cached INTEGER NOT NULL,
    run INTEGER NOT NULL
  ) WITHOUT ROWID)";

// A file that changes keeps its row. The numbers are big-endian so that the rows of neighbours in a
// directory tend to be close together. The path is there because inode numbers can repeat: see
// identity_key().
std::string key_of(const std::string& path, const BothSides<FileIdentity>& files) {
  protocol::Writer out;
  for (const FileIdentity& file : files) {
    out.put(htobe64(file.device));
    out.put(htobe64(file.inode));
  }
  return std::string(as_text(out.bytes())) + blake3_of(path).substr(0, kFingerprintBytes);
}

}  // namespace

State::State(const std::string& path, bool may_use_cache)
    : database_(path, {Database::Kind::diff_state, 1, kStateSchema}, Database::Access::create),
      may_use_cache_(may_use_cache),
      run_(static_cast<i64>(random_number())) {}

bool State::has_match(const std::string& path, const BothSides<FileIdentity>& files) {
  const std::lock_guard lock(mutex_);
  Database::Rows row =
      database_.query("SELECT fingerprint FROM matches WHERE key = ? AND was_cached <= ?",
                      key_of(path, files), i64{may_use_cache_});
  return row.next() && row.bytes(0) == fingerprint_of(files);
}

void State::add_match(const std::string& path, const BothSides<FileIdentity>& files) {
  const std::string fingerprint = fingerprint_of(files);
  const std::lock_guard lock(mutex_);
  database_.run("REPLACE INTO matches VALUES (?, ?, ?, ?)", key_of(path, files), fingerprint,
                i64{may_use_cache_}, run_);
}

void State::remove_match(const std::string& path, const BothSides<FileIdentity>& files) {
  const std::lock_guard lock(mutex_);
  database_.run("DELETE FROM matches WHERE key = ?", key_of(path, files));
}

void State::remove_matches_of_this_run() {
  const std::lock_guard lock(mutex_);
  database_.run("DELETE FROM matches WHERE run = ?", run_);
}

void State::commit() {
  const std::lock_guard lock(mutex_);
  database_.commit();
}

void State::checkpoint() {
  const std::lock_guard lock(mutex_);
  database_.checkpoint();
}

std::string State::fingerprint_of(const BothSides<FileIdentity>& files) const {
  protocol::Writer out;
  for (const size_t side : {kOld, kNew}) {
    const auto& [device, inode, size, modified, changed] = files.at(side);
    out.put_text(machines_.at(side));
    for (const u64 number : {device, inode, size}) out.put(number);
    for (const Timestamp& time : {modified, changed}) {
      out.put(time.seconds);
      out.put(time.nanoseconds);
    }
  }
  return blake3_of(as_text(out.bytes())).substr(0, kFingerprintBytes);
}

}  // namespace dragon::diff
