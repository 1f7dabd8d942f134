// --import: takes the digests of a user's manifest into the ledger, so that damage from before the
// first audit is found. Belongs to one thread.
#pragma once

#include "formats/manifest/expectations.h"
#include "tools/audit/settings.h"

namespace dragon::audit {

class Importer {
 public:
  // `reading` names the one manifest. Throws Error if that cannot be read.
  Importer(ManifestSettings reading, const AuditSettings& settings, Log& log);

  // The algorithm for a new ledger.
  DigestSpec algorithm();
  // Commits nothing, and does nothing if this manifest has been imported before. Throws Error if it
  // has a damaged line, or no file under the root.
  void import_into(Ledger& ledger, i64 now);

 private:
  struct Line {
    std::string path;  // Beneath the root.
    Import imported;
  };
  using OnLine = std::function<bool(Line)>;  // Returns whether it wants more.

  // Returns how many files lie outside the root, if their names start from `base`. Only a reading
  // that is not `quiet` names bad lines and fails for them.
  u64 read_lines(const std::string& base, bool quiet, const OnLine& on_line);
  std::optional<std::string> beneath_root(const std::string& base, const std::string& name) const;
  Import import_of(const Expectation& expected, const ChunkStore& chunks) const;
  std::string manifest_digest();

  // Finds the base and the algorithms, from the first lines.
  void survey();
  void find_algorithms(std::vector<std::pair<u64, Line>> sample);
  void apply_known_algorithm(Import& imported) const;

  ManifestSettings reading_;
  const AuditSettings& settings_;
  Log& log_;
  std::shared_ptr<InputFile> file_;
  Timestamp time_;
  std::vector<std::string> root_spellings_;  // Absolute: as it was given, and without links.

  std::optional<std::string> base_;  // Set by survey().
  std::vector<DigestSpec> known_;    // Algorithms in which some file has matched its line.
  std::optional<DigestSpec> likeliest_;
};

}  // namespace dragon::audit
