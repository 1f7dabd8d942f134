// An index of one manifest's paths, for the rare lookups that depend on all of its lines. The first
// lookup rereads the manifest into a temporary database. Failures throw Error. Any thread may use
// it.
#pragma once

#include <mutex>

#include "formats/manifest/name_rules.h"
#include "io/database.h"
#include "io/input_file.h"

namespace dragon {

class ManifestIndex {
 public:
  struct Format {
    bool null_terminated;
    NameRules names;
  };

  ManifestIndex(std::shared_ptr<InputFile> file, Format format, const Cancellation& cancellation)
      : file_(std::move(file)), format_(std::move(format)), cancellation_(cancellation) {}

  bool lists(const std::string& name);
  // Lets the file `look_alike` be checked in place of the missing `name`, unless the manifest lists
  // it too or it already stands for another name.
  bool substitute(const std::string& look_alike, const std::string& name);
  // Records that `digests` of a file's digests are in an unwanted algorithm. Returns whether that
  // is now true of all the file's digests in the manifest.
  bool discount_digests(const std::string& name, size_t digests);

 private:
  Database& database();

  std::shared_ptr<InputFile> file_;
  Format format_;
  const Cancellation& cancellation_;
  std::mutex mutex_;
  std::unique_ptr<Database> database_;
};

}  // namespace dragon
