// Compares the tree with the ledger, without reading any file, and stores the differences as
// Changes. The first listing has nothing to compare with, and adds its files to the ledger at once.
#pragma once

#include "tools/audit/settings.h"

namespace dragon::audit {

// For each file that needs no change to its entry.
using OnUnchanged = std::function<void(const Entry&, const File&)>;

enum class ListingEnd {
  cut_short,  // The ledger's state says where the next run goes on.
  // All of the tree has been listed, but not in one pass. So a file that was renamed meanwhile may
  // have been seen under both names, or under neither.
  pieced_together,
  whole,
};

// With `cut_at`, it goes on with a listing that was cut short, and ends at about that time. It
// commits nothing, so if it throws Error, nothing has changed.
ListingEnd list_tree(const Context& context, std::optional<Clock::time_point> cut_at,
                     const OnUnchanged& on_unchanged);

}  // namespace dragon::audit
