// The Journal in a database. A span's result is kept with all that it depends on, the states that
// it started from included, so it is used again only for the very same question. Belongs to the
// database's thread.
#pragma once

#include <set>

#include "engine/journal.h"
#include "io/database.h"

namespace dragon::audit {

class StoredJournal final : public Journal {
 public:
  static const std::string kSchema;

  // Smaller files are simply read again.
  StoredJournal(Database& database, u64 file_bytes_min)
      : database_(database), file_bytes_min_(file_bytes_min) {}

  std::optional<TaskResult> recall(const Task& task) override;
  void record(const Task& task, const TaskResult& result, const std::string& worker) override;
  std::optional<FileDigests> recall(const File& file, const Recipe& recipe) override;
  void record(const File& file, const Recipe& recipe, const FileDigests& digests) override;
  void void_results_of(const std::string& worker) override;

  // Leaves out the start of each path, which may be spelled otherwise in the next run.
  void keep_paths_from(size_t offset) { path_start_ = offset; }
  void forget(const std::string& path);

 private:
  bool keeps(const Span& span) const {
    return !span.inline_data && span.file->kind == FileKind::regular &&
           span.file->identity.size >= file_bytes_min_;
  }
  std::optional<std::string> answer_to(const File& file, i64 offset, i64 part,
                                       const std::string& question);
  void store(const File& file, i64 offset, i64 part, const std::string& question,
             std::span<const u8> answer, const std::string& worker);

  Database& database_;
  u64 file_bytes_min_;
  size_t path_start_ = 0;
  std::optional<bool> was_empty_;
  std::set<std::string> library_chains_;  // Under way.
};

}  // namespace dragon::audit
