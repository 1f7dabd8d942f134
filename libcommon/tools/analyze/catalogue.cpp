#include "tools/analyze/catalogue.h"

#include "base/text.h"

namespace dragon::analyze {

bool SeenFiles::is_new(std::string_view name) {
  if (!database_) database_.emplace("CREATE TABLE seen (name BLOB PRIMARY KEY) WITHOUT ROWID");
  database_->run("INSERT OR IGNORE INTO seen VALUES (?)", name);
  return database_->rows_changed() != 0;
}

IdenticalFiles::IdenticalFiles()
    : database_(
          "CREATE TABLE files (identity BLOB UNIQUE, size INTEGER, digest BLOB, path BLOB, "
          "data INTEGER, own INTEGER)") {}

void IdenticalFiles::add(const File& file, const Digest& digest, u64 data_bytes, u64 own_bytes) {
  if (file.kind == FileKind::stream || file.identity.size == 0) return;
  database_.run("INSERT OR IGNORE INTO files VALUES (?, ?, ?, ?, ?, ?)", identity_key(file),
                file.identity.size, to_hex(digest.bytes()), file.path, data_bytes, own_bytes);
}

void IdenticalFiles::for_each_set(const std::function<void(const Set&)>& visit) {
  database_.run("CREATE INDEX IF NOT EXISTS by_content ON files (digest, size)");
  for (Database::Rows set = database_.query(
           "SELECT size, count(*) AS copies, digest, "
           "min(total(data) - max(data), total(own)) AS spare FROM files GROUP BY digest, size "
           "HAVING copies > 1 ORDER BY spare DESC, min(rowid)");
       set.next();) {
    visit({set.count(0), set.count(1), set.bytes(2), set.count(3)});
  }
}

void IdenticalFiles::for_each_path(const Set& set,
                                   const std::function<void(const std::string&)>& visit) {
  for (Database::Rows file =
           database_.query("SELECT path FROM files WHERE digest = ? AND size = ? ORDER BY rowid",
                           set.digest, static_cast<i64>(set.size));
       file.next();) {
    visit(file.bytes(0));
  }
}

}  // namespace dragon::analyze
