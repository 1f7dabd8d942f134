// --update: a manifest to which the files that it lacks are to be added. Failures throw Error.
#pragma once

#include "formats/manifest/manifest_reader.h"
#include "formats/manifest/style.h"
#include "io/database.h"
#include "io/output.h"

namespace dragon {

class ManifestUpdate {
 public:
  // Reads all of it. Its relative paths start from `directory`. `chosen` are the algorithms of -a,
  // and may be empty.
  ManifestUpdate(const std::string& path, bool null_terminated, const std::string& directory,
                 const std::vector<DigestSpec>& chosen);

  // Those of its first file. Nullopt if it has none, or is not there yet.
  const std::optional<Recipe>& recipe() const { return recipe_; }
  const Style& style() const { return style_; }

  // Returns whether the path is new, and from then on it is not. For one thread at a time.
  bool claim(const std::string& path);
  // Writes the manifest as it is, and ends its last line.
  void copy_to(Output& output);
  // Throws if another program has changed the manifest, whose lines would now be lost.
  void require_unchanged() const;

 private:
  std::optional<FileIdentity> identity_now() const;
  void read(const std::vector<DigestSpec>& chosen);
  void learn_from(const FileLine& line, const ManifestReader& reader,
                  const std::vector<DigestSpec>& chosen);

  std::string path_;
  std::string directory_;  // Absolute.
  std::optional<FileIdentity> identity_ = identity_now();
  std::shared_ptr<InputFile> file_;  // Null if it is not there.
  Cancellation cancellation_;
  Database listed_{"CREATE TABLE paths (path BLOB PRIMARY KEY) WITHOUT ROWID"};
  std::optional<Recipe> recipe_;
  Style style_;
};

}  // namespace dragon
