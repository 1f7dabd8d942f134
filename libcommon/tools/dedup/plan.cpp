#include "tools/dedup/plan.h"

#include <set>

namespace dragon::dedup {
namespace {

// Copies of one content can differ in their holes, and in what they share already. So the content
// is cut into segments, within each of which every copy is of one kind throughout: absent, shared
// or unshared. Each segment gets a source of its own.
//
// `segments` has a row for each copy of each segment. `place` is its position on the disk, if it is
// shared.
constexpr const char* kPlanTables = R"(
  CREATE INDEX chunks_by_content ON chunks (file_system, length, digest, file, start);
  CREATE TABLE segments (
    content INTEGER, cut INTEGER, file INTEGER, start INTEGER, length INTEGER, is_usable INTEGER,
    is_shared INTEGER, place INTEGER, compressed_bytes INTEGER);
  CREATE TABLE matches (
    file INTEGER, start INTEGER, stop INTEGER, source INTEGER, source_start INTEGER, gain INTEGER))";

// The best source is one whose blocks would stay in use anyway. That is certain if it is shared
// although no other usable copy is in its place: the other user is then a snapshot, say.
constexpr const char* kChooseSources = R"(
  SELECT file, start, length, first_value(file) OVER best, first_value(start) OVER best
  FROM (SELECT *, sum(is_usable) OVER (PARTITION BY content, cut, place) AS holders FROM segments)
  WINDOW best AS (PARTITION BY content, cut ORDER BY is_usable DESC, is_shared DESC,
                  holders = 1 DESC, compressed_bytes DESC, holders DESC, file, start)
  ORDER BY file, start)";

constexpr const char* kDropSmallFileGains =
    "DELETE FROM matches WHERE file IN (SELECT file FROM matches GROUP BY file "
    "HAVING sum(gain) < ?)";
constexpr const char* kDropSmallMatchGains = "DELETE FROM matches WHERE gain < ?";

}  // namespace

Plan::Plan(Context& context) : context_(context) { database_.execute(kPlanTables); }

void Plan::make() {
  database_.execute("DELETE FROM segments; DELETE FROM matches");
  shared_spare_bytes_ = 0;
  for (Database::Rows row = database_.query("SELECT file_system, length, digest FROM chunks "
                                            "GROUP BY 1, 2, 3 HAVING count(*) > 1");
       row.next();)
    add_segments({row.number(0), row.count(1), row.bytes(2)});
  merge_segments();

  database_.run(context_.settings.chunk_bytes == 0 ? kDropSmallFileGains : kDropSmallMatchGains,
                context_.settings.gain_bytes_min);
  for (Database::Rows row =
           database_.query("SELECT file, obstacle FROM candidates "
                           "WHERE obstacle != x'' AND file IN (SELECT file FROM matches)");
       row.next();)
    context_.fail(row.number(0), "not shared: " + row.bytes(1));
  database_.run("DELETE FROM matches WHERE file NOT IN (SELECT file FROM candidates)");
  Database::Rows total = database_.query("SELECT sum(stop - start) FROM matches");
  match_bytes_ = total.next() ? total.count(0) : 0;
}

void Plan::for_each_copy(const Content& content, const std::function<void(const Copy&)>& visit) {
  for (Database::Rows row = database_.query(
           "SELECT file, start, obstacle = x'' FROM chunks CROSS JOIN candidates USING (file) "
           "WHERE chunks.file_system = ? AND length = ? AND digest = ?",
           content.file_system, content.length, content.digest);
       row.next();) {
    const u64 start = row.count(1);
    visit({row.number(0), start, row.number(2) != 0,
           context_.catalogue.written_extents(row.number(0), {start, start + content.length})});
  }
}

void Plan::add_segments(const Content& content) {
  std::set<u64> cuts;
  for_each_copy(content, [&](const Copy& copy) {
    const std::vector<DiskExtent>& extents = copy.extents;
    for (size_t i = 0; i < extents.size(); ++i) {
      if (i == 0 || !extents[i - 1].is_followed_by_like(extents[i]))
        cuts.insert(extents[i].range.begin - copy.start);
      if (i + 1 == extents.size() || !extents[i].is_followed_by_like(extents[i + 1]))
        cuts.insert(extents[i].range.end - copy.start);
    }
  });
  ++contents_;
  for_each_copy(content, [&](const Copy& copy) {
    const u64 compressed_bytes = bytes_in(copy.extents, &DiskExtent::is_compressed);
    for (const DiskExtent& extent : copy.extents) {
      for (auto cut = cuts.lower_bound(extent.range.begin - copy.start);
           copy.start + *cut < extent.range.end; ++cut) {
        const u64 start = copy.start + *cut;
        const u64 place = extent.is_shared() ? extent.part({start, kUnlimited}).position : 0;
        database_.run("INSERT INTO segments VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)", contents_, *cut,
                      copy.file, start, *std::next(cut) - *cut, copy.is_usable, extent.is_shared(),
                      place, compressed_bytes);
      }
    }
  });
}

void Plan::merge_segments() {
  std::optional<Match> merged;
  for (Database::Rows row = database_.query(kChooseSources); row.next();) {
    const u64 start = row.count(1);
    const Match next{row.number(0), {start, start + row.count(2)}, row.number(3), row.count(4)};
    if (next.source == next.destination && next.source_start == start) continue;
    if (merged && merged->is_continued_by(next)) {
      merged->range.end = next.range.end;
    } else if (const std::optional<Match> finished = std::exchange(merged, next)) {
      add_match(*finished);
    }
  }
  if (merged) add_match(*merged);
}

void Plan::add_match(const Match& match) {
  shared_spare_bytes_ += bytes_in(
      context_.catalogue.written_extents(match.destination, match.range), &DiskExtent::is_shared);
  const u64 gain = bytes_in(parts_to_release(match), &DiskExtent::is_written);
  if (gain != 0)
    database_.run("INSERT INTO matches VALUES (?, ?, ?, ?, ?, ?)", match.destination,
                  match.range.begin, match.range.end, match.source, match.source_start, gain);
}

std::vector<DiskExtent> Plan::parts_to_release(const Match& match) {
  return unshared_parts(match, context_.catalogue.written_extents(match.destination, match.range),
                        context_.catalogue.written_extents(match.source, match.source_range()));
}

void Plan::for_each_match(size_t file_system, const std::function<void(const Match&)>& visit) {
  for (Database::Rows row =
           database_.query("SELECT matches.* FROM matches CROSS JOIN candidates USING (file) "
                           "WHERE file_system = ? ORDER BY matches.rowid",
                           file_system);
       row.next();)
    visit({row.number(0), {row.count(1), row.count(2)}, row.number(3), row.count(4)});
}

}  // namespace dragon::dedup
