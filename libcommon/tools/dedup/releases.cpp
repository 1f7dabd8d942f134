#include "tools/dedup/releases.h"

#include <linux/fiemap.h>

#include "tools/dedup/metadata_cost.h"

namespace dragon::dedup {
namespace {

// In the queries, ?1 is the file system, ?2 the flag for shared and ?3 that for compressed.
constexpr i64 kShared = FIEMAP_EXTENT_SHARED;
constexpr i64 kCompressed = FIEMAP_EXTENT_ENCODED;

constexpr const char* kUnsharedBytes =
    "SELECT sum(stop - start) FROM releases WHERE file_system = ?1 AND NOT flags & ?2";

// The pieces that a file has of one Btrfs extent all have the same distance between their offset
// and their position, or if it is compressed, the same position. It is freed when all of them are
// released. No map gives the size of a compressed extent, so that counts as one block, ?4.
constexpr const char* kWholeExtentBytes = R"(
  SELECT sum(bytes), sum(pieces) FROM (
    SELECT iif(flags & ?3, ?4, sum(held)) AS bytes, sum(held != 0) AS pieces FROM (
      SELECT file, start, position, flags, stop - start AS held, 0 AS released FROM extents
        WHERE file IN (SELECT file FROM releases WHERE file_system = ?1)
      UNION ALL SELECT file, start, position, flags, 0, stop - start FROM releases
        WHERE file_system = ?1 AND NOT flags & ?2)
    GROUP BY file, flags & ?3, iif(flags & ?3, position, position - start)
    HAVING sum(held) = sum(released)))";

// For each position on the disk: by how much the users of a block, and those of them that release
// it, change there.
constexpr const char* kSharedBoundaries = R"(
  WITH uses AS (
    SELECT position, stop - start AS length, 1 AS users, 0 AS leavers
      FROM extents JOIN files USING (file) JOIN devices USING (device)
      WHERE file_system = ?1 AND flags & ?2 AND NOT flags & ?3
    UNION ALL SELECT position, stop - start, 0, 1 FROM releases
      WHERE file_system = ?1 AND flags & ?2 AND NOT flags & ?3)
  SELECT position, users, leavers FROM uses
  UNION ALL SELECT position + length, -users, -leavers FROM uses ORDER BY 1)";

u64 count_from(Database::Rows&& row) { return row.next() ? row.count(0) : 0; }

}  // namespace

Releases::Releases(Context& context) : context_(context) {
  database_.execute(
      "CREATE TABLE releases (file_system INTEGER, file INTEGER, source INTEGER, start INTEGER, "
      "stop INTEGER, position INTEGER, flags INTEGER)");
}

void Releases::add(size_t file_system, const Match& match, const std::vector<DiskExtent>& parts) {
  for (const auto& [range, position, flags] : parts)
    database_.run("INSERT INTO releases VALUES (?, ?, ?, ?, ?, ?, ?)", file_system,
                  match.destination, match.source, range.begin, range.end, position, flags);
}

u64 Releases::unshared_bytes_freed(size_t file_system) {
  return context_.file_system(file_system).frees_only_whole_extents
             ? whole_extent_bytes_freed(file_system)
             : count_from(database_.query(kUnsharedBytes, file_system, kShared));
}

// Sharing short ranges cuts files into more pieces, and Btrfs needs metadata for each.
u64 Releases::whole_extent_bytes_freed(size_t file_system) {
  // The checksums of freed data go with it: 4 bytes for each 4K.
  constexpr i64 kBytesPerChecksumByte = 1024;
  const auto released_pieces = static_cast<i64>(count_from(
      database_.query("SELECT count(*) FROM releases WHERE file_system = ?", file_system)));
  Database::Rows freed = database_.query(kWholeExtentBytes, file_system, kShared, kCompressed,
                                         context_.file_system(file_system).block_bytes);
  freed.next();
  const i64 bytes = freed.number(0);
  const i64 metadata_growth =
      (released_pieces - freed.number(1)) * kPieceMetadataBytes - bytes / kBytesPerChecksumByte;
  return bytes - std::clamp<i64>(metadata_growth, 0, bytes);
}

u64 Releases::shared_bytes_freed(size_t file_system) {
  if (!database_.query("SELECT 1 FROM releases WHERE flags & ?", kShared).next()) return 0;
  u64 freed = 0;
  u64 position = 0;
  i64 users = 0;
  i64 leavers = 0;
  for (Database::Rows row = database_.query(kSharedBoundaries, file_system, kShared, kCompressed);
       row.next();) {
    if (users > 1 && leavers == users) freed += row.count(0) - position;
    position = row.count(0);
    users += row.number(1);
    leavers += row.number(2);
  }
  return freed;
}

u64 Releases::files() {
  return count_from(database_.query("SELECT count(DISTINCT file) FROM releases"));
}

void Releases::for_each_pair(const std::function<void(FileNumber, FileNumber, u64)>& visit) {
  for (Database::Rows row = database_.query(
           "SELECT file, source, sum(stop - start) FROM releases GROUP BY 1, 2 ORDER BY 1, 2");
       row.next();)
    visit(row.number(0), row.number(1), row.count(2));
}

}  // namespace dragon::dedup
