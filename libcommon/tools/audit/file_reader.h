// Reads files from the disk, as the ledger needs them read. Belongs to one thread.
#pragma once

#include <map>

#include "tools/audit/running_digest.h"
#include "tools/audit/settings.h"

namespace dragon::audit {

// The ledger's recipe, followed by what it takes to compute the imported digest: its likeliest
// algorithm, or with `all` each possible one.
Recipe recipe_with(const Recipe& ledger_recipe, const std::optional<Import>& imported, bool all);

// Collects the digests of one file in such a recipe, or its input error.
class ReadOutcome : public ResultSink {
 public:
  void chunks(const File& file, const ChunkRun& run) override;
  void file_done(const File& file, const FileDigests& digests) override;
  void file_failed(const File& file, const InputError& cause) override;

  // Sets `found.matches_import`.
  void compare_with(const std::optional<Import>& imported);
  bool is(InputError::Kind kind) const { return error && error->kind == kind; }
  bool is_gone() const { return error && (error->is_absence() || error->is_wrong_type()); }

  Observation found;
  std::optional<InputError> error;

 private:
  std::vector<std::string> digests_;          // Of the specs after the ledger's own.
  std::map<size_t, RunningDigest> listings_;  // By spec. See Import::digest.
};

class FileReader {
 public:
  FileReader(const Context& context, const AlgorithmSet& algorithms);

  Engine& engine() { return engine_; }
  // For paths that start with a prefix of this length, and are followed through no link after it.
  WalkSettings walk_beneath(size_t prefix_bytes) const;

  // Reads the entry's path under `prefix`, from the start and with all its possible algorithms.
  ReadOutcome read(const std::string& prefix, const Entry& entry,
                   std::optional<Clock::time_point> deadline = {});

 private:
  const Context& context_;
  Engine engine_;
};

}  // namespace dragon::audit
