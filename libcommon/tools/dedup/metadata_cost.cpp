#include "tools/dedup/metadata_cost.h"

#include <linux/fiemap.h>

namespace dragon::dedup {
namespace {

// A match this long costs a two-thousandth of its length, and its extent may be freed later.
constexpr u64 kCheapMatchBytes = 1 * kMiB;

// releases.cpp explains how the pieces of one extent are known. ?1 is the flag for compressed, ?2
// the cost of a piece, and ?3 the block size.
constexpr const char* kFindProfitableMatches = R"(
  WITH pieces AS (
    SELECT *, flags & ?1 AS is_compressed, iif(flags & ?1, position, position - start) AS origin FROM (
      SELECT file, start, position, flags, stop - start AS held, 0 AS released, NULL AS match_start
        FROM extents WHERE file IN (SELECT file FROM planned)
      UNION ALL SELECT file, start, position, flags, 0, length, match_start FROM planned)),
  profitable AS (
    SELECT file, is_compressed, origin FROM pieces GROUP BY 1, 2, 3
    HAVING sum(held) = sum(released)
       AND (sum(released != 0) - sum(held != 0)) * ?2 < iif(is_compressed, ?3, sum(held)))
  INSERT OR IGNORE INTO profitable_matches
    SELECT file, match_start FROM pieces JOIN profitable USING (file, is_compressed, origin)
    WHERE match_start IS NOT NULL)";

constexpr const char* kDropOtherShortMatches = R"(
  DELETE FROM matches WHERE stop - start < ? AND file IN (SELECT file FROM planned)
    AND NOT EXISTS (SELECT 1 FROM profitable_matches AS kept
                    WHERE kept.file = matches.file AND kept.start = matches.start))";

}  // namespace

void drop_costly_matches(Context& context, Plan& plan, size_t file_system) {
  Database& database = context.database;
  database.execute(
      "CREATE TABLE planned (file INTEGER, match_start INTEGER, start INTEGER, length INTEGER, "
      "position INTEGER, flags INTEGER);"
      "CREATE TABLE profitable_matches (file INTEGER, start INTEGER, PRIMARY KEY (file, start))");
  plan.for_each_match(file_system, [&](const Match& match) {
    for (const auto& [range, position, flags] : plan.parts_to_release(match))
      database.run("INSERT INTO planned VALUES (?, ?, ?, ?, ?, ?)", match.destination,
                   match.range.begin, range.begin, range.size(), position, flags);
  });
  database.run(kFindProfitableMatches, FIEMAP_EXTENT_ENCODED, kPieceMetadataBytes,
               context.file_system(file_system).block_bytes);
  database.run(kDropOtherShortMatches, kCheapMatchBytes);
  database.execute("DROP TABLE planned; DROP TABLE profitable_matches");
}

}  // namespace dragon::dedup
