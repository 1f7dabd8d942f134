#include "tools/dedup/plan.h"

#include "tools/dedup/metadata_cost.h"

namespace dragon::dedup {
namespace {

// Copies of one content can differ in their holes, and in what they share already. So the content
// is cut into segments, within each of which every copy is of one kind throughout: absent, shared
// or unshared. Each segment gets a source of its own.
//
// `segments` has a row for each copy of each segment. `place` is its position on the disk, if it is
// shared. The `matches` of one `stretch` have only holes between them, or without --chunks, are
// those of one file.
constexpr const char* kPlanTables = R"(
  CREATE INDEX chunks_by_content ON chunks (file_system, length, digest, file, start);
  CREATE TABLE segments (
    content INTEGER, cut INTEGER, file INTEGER, start INTEGER, length INTEGER, is_usable INTEGER,
    is_shared INTEGER, place INTEGER, compressed_bytes INTEGER, is_flag_exact INTEGER);
  CREATE TABLE matches (
    file INTEGER, start INTEGER, stop INTEGER, source INTEGER, source_start INTEGER, gain INTEGER,
    stretch INTEGER))";

// These come in the order of their first copies, so that the rows of those files are read in order.
// In the order of their digests, nearly every row would miss SQLite's cache.
constexpr const char* kRepeatedContents = R"(
  SELECT file_system, length, digest FROM chunks
  GROUP BY 1, 2, 3 HAVING count(*) > 1 ORDER BY min(rowid))";

// The best source is one whose blocks would stay in use anyway. That is certain if it is shared
// although no other usable copy is in its place: the other user is then a snapshot, say. It
// does not follow for a chunk on Btrfs, which flags a whole extent if any part of it is shared.
constexpr const char* kChooseSources = R"(
  SELECT file, start, length, first_value(file) OVER best, first_value(start) OVER best
  FROM (SELECT *, sum(is_usable) OVER (PARTITION BY content, cut, place) AS holders FROM segments)
  WINDOW best AS (PARTITION BY content, cut ORDER BY is_usable DESC, is_shared DESC,
                  holders = 1 AND is_flag_exact DESC, compressed_bytes DESC, holders DESC, file, start)
  ORDER BY file, start)";

constexpr const char* kDropSmallGains =
    "DELETE FROM matches WHERE stretch IN (SELECT stretch FROM matches GROUP BY stretch "
    "HAVING sum(gain) < ?)";

}  // namespace

Plan::Plan(Context& context) : context_(context) { database_.execute(kPlanTables); }

void Plan::make() {
  database_.execute("DELETE FROM segments; DELETE FROM matches");
  shared_spare_bytes_ = 0;
  last_match_ = {};
  for (Database::Rows row = database_.query(kRepeatedContents); row.next();)
    add_segments({row.number(0), row.count(1), row.bytes(2)});
  merge_segments();

  database_.run(kDropSmallGains, context_.settings.gain_bytes_min);
  for (size_t index = 0; index < context_.file_systems.all().size(); ++index) {
    if (context_.settings.chunk_bytes != 0 && context_.file_system(index).frees_only_whole_extents)
      drop_costly_matches(context_, *this, index);
  }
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

// Each cut costs a row for every copy. Many clones that have each changed in places of their own
// would make that quadratic, so such a content is cut only at its holes.
std::set<u64> Plan::cuts_of(const Content& content) {
  constexpr u64 kRowsPerExtentMax = 16;
  std::set<u64> at_holes;
  std::set<u64> at_changes;
  u64 copies = 0;
  u64 all_extents = 0;
  for_each_copy(content, [&](const Copy& copy) {
    const std::vector<DiskExtent>& extents = copy.extents;
    ++copies;
    all_extents += extents.size();
    for (size_t i = 0; i < extents.size(); ++i) {
      const auto [begin, end] = extents[i].range;
      if (i == 0 || extents[i - 1].range.end != begin) {
        at_holes.insert(begin - copy.start);
      } else if (!extents[i - 1].is_followed_by_like(extents[i])) {
        at_changes.insert(begin - copy.start);
      }
      if (i + 1 == extents.size() || extents[i + 1].range.begin != end)
        at_holes.insert(end - copy.start);
    }
  });
  if (at_changes.size() * copies <= kRowsPerExtentMax * all_extents) at_holes.merge(at_changes);
  return at_holes;
}

void Plan::add_segments(const Content& content) {
  const std::set<u64> cuts = cuts_of(content);
  const bool is_flag_exact = context_.settings.chunk_bytes == 0 ||
                             !context_.file_system(content.file_system).frees_only_whole_extents;
  ++contents_;
  for_each_copy(content, [&](const Copy& copy) {
    const u64 compressed_bytes = bytes_in(copy.extents, &DiskExtent::is_compressed);
    for (const DiskExtent& extent : copy.extents) {
      for (auto cut = cuts.lower_bound(extent.range.begin - copy.start);
           copy.start + *cut < extent.range.end; ++cut) {
        const u64 start = copy.start + *cut;
        const u64 place = extent.is_shared() ? extent.part({start, kUnlimited}).position : 0;
        database_.run("INSERT INTO segments VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)", contents_, *cut,
                      copy.file, start, *std::next(cut) - *cut, copy.is_usable, extent.is_shared(),
                      place, compressed_bytes, is_flag_exact);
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
  const Match last = std::exchange(last_match_, match);
  if (last.destination != match.destination ||
      (context_.settings.chunk_bytes != 0 &&
       !context_.catalogue.written_extents(match.destination, {last.range.end, match.range.begin})
            .empty()))
    ++stretches_;
  if (gain != 0)
    database_.run("INSERT INTO matches VALUES (?, ?, ?, ?, ?, ?, ?)", match.destination,
                  match.range.begin, match.range.end, match.source, match.source_start, gain,
                  stretches_);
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
