// Applies --accept and --accept-missing to the files of a listing. Only what an earlier run has
// reported can be accepted. Belongs to one thread.
#pragma once

#include "tools/audit/damage.h"
#include "tools/audit/settings.h"

namespace dragon::audit {

class Acceptor {
 public:
  explicit Acceptor(const Context& context)
      : context_(context), is_used_(context.settings.accepted.size()) {}

  // From now on, the files that a mass change has held back count as reported too.
  void include_mass_change();

  // Closes the file's finding, if that is accepted.
  void accept_present(Entry& entry, const FileStat& seen);
  // Returns whether the entry of this file, which has gone, is to be erased.
  bool accept_absent(const Entry& entry);

  // Throws UsageError if a path has covered no finding. Otherwise it names the damaged files that
  // were accepted along with their directory, or that --accept-missing has left.
  void finish();

 private:
  struct Match {
    bool is_accepted = false;
    bool is_named = false;  // By its own path, and not only by its directory's.
  };

  Match match(const Entry& entry, FileStatus finding);
  bool is_in_mass_change(const Entry& entry) const;
  void note_accepted(const Entry& entry, Match how);

  const Context& context_;
  std::vector<bool> is_used_;  // For each Acceptance.
  bool includes_mass_change_ = false;
  std::vector<std::pair<std::string, std::string>> messages_;  // Each is about a path.
};

}  // namespace dragon::audit
