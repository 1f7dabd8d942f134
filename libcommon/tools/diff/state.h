// --state: the pairs of files whose content was found equal, by their path and
// identities. Any thread may
// use it. Failures throw Error.
#pragma once

#include <mutex>

#include "io/database.h"
#include "tools/diff/entry.h"

namespace dragon::diff {

class State {
 public:
  // Unless `may_use_cache`, it ignores matches that were read from the page cache.
  State(const std::string& path, bool may_use_cache);

  // Call before has_match() and add_match(). The names are those of Hello::machine.
  void set_machines(BothSides<std::string> machines) { machines_ = std::move(machines); }

  // Whether the files matched when they were last read, and neither has changed since.
  bool has_match(const std::string& path, const BothSides<FileIdentity>& files);
  void add_match(const std::string& path, const BothSides<FileIdentity>& files);
  void remove_match(const std::string& path, const BothSides<FileIdentity>& files);
  // For when a worker has been caught returning wrong digests.
  void remove_matches_of_this_run();

  void commit();
  void checkpoint();

  bool is(const File& file, const Root& root) const { return database_.is(file, root); }

 private:
  std::string fingerprint_of(const BothSides<FileIdentity>& files) const;

  std::mutex mutex_;
  Database database_;
  bool may_use_cache_;
  i64 run_;  // A random number.
  BothSides<std::string> machines_;
};

}  // namespace dragon::diff
