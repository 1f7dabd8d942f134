// Counts the recorded files that a listing shows as modified or gone, for --max-changed.
#pragma once

#include "tools/audit/settings.h"

namespace dragon::audit {

struct ChangeCount {
  bool exceeds(double share) const {
    return static_cast<double>(modified + gone) / static_cast<double>(recorded) > share;
  }
  // The detail of a MASS-CHANGE line.
  std::string text() const;

  u64 recorded = 0;
  u64 modified = 0;
  u64 gone = 0;
};

// To be called once renames have been followed. `count` has the files that were recorded before
// that, and those that a rename has modified.
// What an earlier listing has counted is left out, and with `is_accepting`, what --accept covers.
ChangeCount count_changes(const Context& context, ChangeCount count, bool is_accepting);

}  // namespace dragon::audit
