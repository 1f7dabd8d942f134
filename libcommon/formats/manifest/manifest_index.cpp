#include "formats/manifest/manifest_index.h"

#include <filesystem>

#include "base/error.h"
#include "formats/manifest/manifest_reader.h"

namespace dragon {
namespace {

// So that ./a and a//b are found as a and a/b.
std::string key_for(const std::string& name) {
  return std::filesystem::path(name).lexically_normal();
}

}  // namespace

bool ManifestIndex::lists(const std::string& name) {
  const std::lock_guard lock(mutex_);
  return database().query("SELECT 1 FROM listed WHERE name = ?", key_for(name)).next();
}

bool ManifestIndex::substitute(const std::string& look_alike, const std::string& name) {
  if (lists(look_alike)) return false;
  const std::lock_guard lock(mutex_);
  const std::string key = key_for(look_alike);
  database().run("INSERT OR IGNORE INTO substitutes VALUES (?, ?)", key, key_for(name));
  return database()
      .query("SELECT 1 FROM substitutes WHERE look_alike = ? AND name = ?", key, key_for(name))
      .next();
}

bool ManifestIndex::discount_digests(const std::string& name, size_t digests) {
  const std::lock_guard lock(mutex_);
  const std::string key = key_for(name);
  database().run("UPDATE listed SET digests = digests - ? WHERE name = ?",
                 static_cast<i64>(digests), key);
  return !database().query("SELECT 1 FROM listed WHERE name = ? AND digests > 0", key).next();
}

Database& ManifestIndex::database() {
  if (database_) return *database_;
  auto names = std::make_unique<Database>(
      "CREATE TABLE listed (name BLOB PRIMARY KEY, digests INTEGER) WITHOUT ROWID;"
      "CREATE TABLE substitutes (look_alike BLOB PRIMARY KEY, name BLOB) WITHOUT ROWID");
  const auto add = [&](const std::string& name, size_t digests) {
    names->run(
        "INSERT INTO listed VALUES (?1, ?2) ON CONFLICT (name) DO UPDATE SET digests = digests + "
        "?2",
        key_for(name), static_cast<i64>(digests));
  };
  try {
    ManifestReader reader(file_, format_.null_terminated, cancellation_);
    while (const std::optional<ManifestReader::Item> item = reader.next()) {
      const auto* record = std::get_if<Record>(&*item);
      if (const auto* line = std::get_if<FileLine>(record))
        add(format_.names.name_for(line->path), line->digests.size());
      if (const auto* file = std::get_if<ListedFile>(record))
        add(format_.names.name_for(file->path), 1);
    }
  } catch (const StreamError&) {
    // The check's own reading stops at the same line, and reports it.
  }
  return *(database_ = std::move(names));
}

}  // namespace dragon
