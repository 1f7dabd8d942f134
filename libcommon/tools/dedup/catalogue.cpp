#include "tools/dedup/catalogue.h"

#include <fmt/core.h>

#include "base/check.h"
#include "io/spill_codec.h"

namespace dragon::dedup {
namespace {

// `devices` gives the file system of each st_dev. One that is skipped has no row.
//
// Candidates with equal `layout` share all their data already. `obstacle` says why a candidate must
// stay as it is, and is otherwise empty.
//
// `chunks` has the digests. Without --chunks, a file is one chunk. Lengths there and in the later
// tables are rounded up to whole blocks, as extents are.
constexpr const char* kCatalogueSchema = R"(
  CREATE TABLE files (
    file INTEGER PRIMARY KEY, identity BLOB UNIQUE, device INTEGER, size INTEGER, encoded BLOB);
  CREATE TABLE devices (device INTEGER PRIMARY KEY, file_system INTEGER);
  CREATE TABLE candidates (
    file INTEGER PRIMARY KEY, file_system INTEGER, size INTEGER, layout BLOB, obstacle BLOB);
  CREATE TABLE extents (
    file INTEGER, stop INTEGER, start INTEGER, position INTEGER, flags INTEGER,
    PRIMARY KEY (file, stop)) WITHOUT ROWID;
  CREATE TABLE chunks (
    file INTEGER, start INTEGER, length INTEGER, file_system INTEGER, digest BLOB))";

}  // namespace

std::string encode_file(const File& file) {
  SharedObjects none;
  return encode_items<File>({file}, none);
}

File decode_file(const std::string& bytes) {
  SharedObjects none;
  return std::move(decode_items<File>(bytes, none).at(0));
}

// The page cache gets this much, and so does each sort. A query has up to three sorts at once.
Catalogue::Catalogue(u64 memory_bytes) : database_(kCatalogueSchema) {
  database_.execute(fmt::format("PRAGMA cache_size = -{}", memory_bytes / 4 / kKiB));
}

bool Catalogue::add_file(const File& file) {
  database_.run("INSERT OR IGNORE INTO files VALUES (NULL, ?, ?, ?, ?)", identity_key(file),
                file.identity.device, file.identity.size, encode_file(file));
  return database_.rows_changed() != 0;
}

File Catalogue::file(FileNumber number) {
  Database::Rows row = database_.query("SELECT encoded FROM files WHERE file = ?", number);
  CHECK(row.next());
  return decode_file(row.bytes(0));
}

bool Catalogue::is_candidate(FileNumber number) {
  return database_.query("SELECT 1 FROM candidates WHERE file = ?", number).next();
}

bool Catalogue::drop_candidate(FileNumber number) {
  database_.run("DELETE FROM candidates WHERE file = ?", number);
  return database_.rows_changed() != 0;
}

void Catalogue::add_extents(FileNumber number, const std::vector<DiskExtent>& extents) {
  for (const auto& [range, position, flags] : extents)
    database_.run("REPLACE INTO extents VALUES (?, ?, ?, ?, ?)", number, range.end, range.begin,
                  position, flags);
}

std::vector<DiskExtent> Catalogue::written_extents(FileNumber number, ByteRange range) {
  std::vector<DiskExtent> extents;
  for (Database::Rows row = database_.query(
           "SELECT start, stop, position, flags FROM extents WHERE file = ? AND stop > ? "
           "ORDER BY stop",
           number, range.begin);
       row.next() && row.count(0) < range.end;) {
    extents.push_back({{row.count(0), row.count(1)}, row.count(2), static_cast<u32>(row.count(3))});
  }
  return written_parts(extents, range);
}

}  // namespace dragon::dedup
