// Results that are kept in a database, so that an interrupted run can be resumed. A span's result
// is stored with everything that it depends on, its starting states included, and is used again
// only if all of that is equal. Belongs to the database's thread.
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

  // Returns nullopt unless the result of every span is stored.
  std::optional<TaskResult> recall(const Task& task);
  void record(const Task& task, const TaskResult& result, const std::string& worker);
  // A library's hash state cannot be stored, so a file that needs one is recorded only at its end.
  std::optional<FileDigests> recall(const File& file, const Recipe& recipe);
  void record(const File& file, const Recipe& recipe, const FileDigests& digests);

  // Deletes the results of a worker that was caught returning wrong digests.
  void void_results_of(const std::string& worker);
  // Omits the first `offset` bytes of each path, which may be spelled differently in the next run.
  void keep_paths_from(size_t offset) { path_start_ = offset; }
  void forget(const std::string& path);

 private:
  std::optional<std::string> answer_to(const File& file, i64 offset, i64 part,
                                       const std::string& question);
  void store(const File& file, i64 offset, i64 part, const std::string& question,
             std::span<const u8> answer, const std::string& worker);

  Database& database_;
  JournalPolicy policy_;
  size_t path_start_ = 0;
  std::set<std::string> library_chains_;  // Paths of unfinished files that use a library's state.
};

}  // namespace dragon
