// Joins the manifests, or the chunk listings, of shards into the one that a single run gives.
#pragma once

#include "base/log.h"
#include "io/output.h"

namespace dragon {

struct MergeSettings {
  std::vector<std::string> manifests;
  bool null_terminated = false;
};

// Copies lines unchanged, and returns the number of files that the listings record as failed.
// Throws Error if an input is incomplete, unsorted or in another format, if two share a path, or if
// the paths show that a shard is missing.
u64 merge_manifests(const MergeSettings& settings, Output& output, Log& log);

}  // namespace dragon
