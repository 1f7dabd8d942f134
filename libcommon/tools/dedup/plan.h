// The fourth phase: chooses a source for each set of equal chunks, and merges the other copies into
// long matches. It works from the catalogue alone. Belongs to one thread.
#pragma once

#include <set>

#include "tools/dedup/context.h"
#include "tools/dedup/match.h"

namespace dragon::dedup {

class Plan {
 public:
  explicit Plan(Context& context);

  // Replaces the plan with one for the present candidates. It reports the files that it would have
  // changed but for an obstacle.
  void make();

  // The matches that have something to release, in the order of their destinations.
  void for_each_match(size_t file_system, const std::function<void(const Match&)>& visit);
  // As the extents were before any sharing.
  std::vector<DiskExtent> parts_to_release(const Match& match);

  u64 match_bytes() const { return match_bytes_; }
  // Of all copies but the sources, the bytes whose blocks some other file uses too.
  u64 shared_spare_bytes() const { return shared_spare_bytes_; }

 private:
  struct Content {
    i64 file_system;
    u64 length;
    std::string digest;
  };
  struct Copy {
    FileNumber file;
    u64 start;
    bool is_usable;
    std::vector<DiskExtent> extents;
  };

  void for_each_copy(const Content& content, const std::function<void(const Copy&)>& visit);
  std::set<u64> cuts_of(const Content& content);
  void add_segments(const Content& content);
  void merge_segments();
  void add_match(const Match& match);

  Context& context_;
  Database& database_ = context_.database;
  i64 contents_ = 0;
  i64 stretches_ = 0;
  Match last_match_;
  u64 match_bytes_ = 0;
  u64 shared_spare_bytes_ = 0;
};

}  // namespace dragon::dedup
