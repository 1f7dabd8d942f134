// Results that are kept in a database, so that an interrupted run can be resumed. A span's result
// is stored by path and offset, with everything that it depends on. A later run follows the stored
// spans from the file's start, however it would have cut the file itself. Belongs to the database's
// thread.
#pragma once

#include <set>

#include "engine/messages.h"
#include "io/database.h"

namespace dragon {

class Journal {
 public:
  static const std::string kSchema;

  // Files smaller than `file_bytes_min` are simply read again.
  Journal(Database& database, u64 file_bytes_min) : database_(database), policy_{file_bytes_min} {}

  JournalPolicy policy();

  // Fills in the lookup's answer with about `bytes_max` of results, and returns their size. Without
  // `has_stable_inodes`, results for the same path under another inode number are used too.
  size_t recall(JournalLookup& lookup, bool has_stable_inodes, size_t bytes_max);
  void record(const JournalEntry& entry);
  // A library's hash state cannot be stored, so a file that needs one is recorded only at its end.
  void record(const File& file, const Recipe& recipe, const FileDigests& digests);

  // Deletes the results of a worker that was caught returning wrong digests.
  void void_results_of(const std::string& worker);
  // Omits the first `offset` bytes of each path, which may be spelled differently in the next run.
  void keep_paths_from(size_t offset) { path_start_ = offset; }
  void forget(const std::string& path) { forget_relative(path.substr(path_start_)); }
  // For a path that lacks those bytes already.
  void forget_relative(const std::string& path);

 private:
  struct Row {
    std::string question;
    std::string answer;
  };

  std::optional<Row> row_at(const File& file, i64 offset, i64 part);
  std::optional<FileDigests> recall_digests(const JournalLookup& lookup, bool has_stable_inodes);
  // Completes `span` from the row at its offset, and adds the row's size to `bytes`.
  std::optional<SpanResult> recall_span(Span& span, const RecipePtr& recipe, bool has_stable_inodes,
                                        size_t& bytes);
  void store(const File& file, i64 offset, i64 part, const std::string& question,
             std::span<const u8> answer, const std::string& worker);

  Database& database_;
  JournalPolicy policy_;
  size_t path_start_ = 0;
  std::set<std::string> library_chains_;  // Paths of unfinished files that use a library's state.
};

}  // namespace dragon
