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
          "data INTEGER, shared INTEGER, place INTEGER)") {}

void IdenticalFiles::add(const File& file, const Digest& digest, const Space& space) {
  if (file.kind == FileKind::stream || file.identity.size == 0) return;
  database_.run("INSERT OR IGNORE INTO files VALUES (?, ?, ?, ?, ?, ?, ?)", identity_key(file),
                file.identity.size, to_hex(digest.bytes()), file.path, space.data_bytes,
                space.shared_bytes, space.shared_place);
}

void IdenticalFiles::for_each_set(const std::function<void(const Set&)>& visit) {
  database_.run("CREATE INDEX IF NOT EXISTS by_content ON files (digest, size)");
  for (Database::Rows set = database_.query(
           "SELECT size, sum(copies), digest, total(taken) - max(data) AS spare FROM ("
           "SELECT digest, size, count(*) AS copies, max(data) AS data, min(rowid) AS first, "
           "total(data - shared) + max(shared) AS taken FROM files GROUP BY digest, size, place) "
           "GROUP BY digest, size HAVING sum(copies) > 1 ORDER BY spare DESC, min(first)");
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
