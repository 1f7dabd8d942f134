// Joins the manifests, or the chunk listings, of shards into the one that a single run gives.
#pragma once

#include "base/log.h"
#include "io/output.h"

namespace dragon {

struct MergeSettings {
  std::vector<std::string> manifests;
  bool null_terminated = false;
};

// Lines pass unchanged. Returns the number of files that the listings say have failed. Throws Error
// unless the inputs are whole, of one kind, in order, without a path in common, and, so far as
// their paths show, all there.
u64 merge_manifests(const MergeSettings& settings, Output& output, Log& log);

}  // namespace dragon
