// --update: a manifest to which the files that it lacks are to be added. Failures throw Error.
#pragma once

#include "formats/manifest/expectations.h"
#include "formats/manifest/style.h"
#include "io/database.h"
#include "io/output.h"

namespace dragon {

class ManifestUpdate {
 public:
  // Reads all of it. Its relative paths start from `directory`. `chosen` are the algorithms of -a,
  // and may be empty.
  ManifestUpdate(const std::string& path, bool null_terminated,
                 const std::optional<std::string>& directory, const std::vector<DigestSpec>& chosen,
                 Log& log);

  // Whether it has no files yet, or is not there.
  bool is_new() const { return is_new_; }
  // That of its first file. For a new one, what its name says, unless algorithms were chosen.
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
  std::string file_name() const { return path_.substr(path_.rfind('/') + 1); }
  void read(const std::vector<DigestSpec>& chosen);
  void claim_listed_files(const std::optional<std::string>& directory, Log& log);
  void learn_from(const FileLine& line, const ManifestReader& reader,
                  const std::vector<DigestSpec>& chosen);

  std::string path_;
  std::string directory_;  // Absolute.
  std::optional<FileIdentity> identity_ = identity_now();
  std::shared_ptr<InputFile> file_;  // Null if it is not there.
  Cancellation cancellation_;
  Database listed_{"CREATE TABLE paths (path BLOB PRIMARY KEY) WITHOUT ROWID"};
  std::optional<Recipe> recipe_;
  bool is_new_ = true;
  Style style_;
};

}  // namespace dragon
