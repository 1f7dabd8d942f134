// The budgets that follow from --memory. Each is a separate cap, so they add up to more than the
// total. The GPUs' pinned buffers, if there are any, get up to a further --memory bytes.
#pragma once

#include <algorithm>

#include "kernels/word.h"

namespace dragon {

struct MemoryPlan {
  explicit MemoryPlan(u64 total, u64 total_max = 0)
      : inline_bytes(total / 2),
        loaded_bytes(total / 2),
        unsent_bytes(total / 2),
        record_bytes(total / 4),
        record_bytes_max(std::max(total, total_max) / 4),
        result_bytes(total / 8),
        link_cache_bytes(total / 4) {}

  u64 inline_bytes;
  u64 loaded_bytes;      // Read ahead by the Loader.
  u64 unsent_bytes;      // Read from files for servers. Inline data is sent without a copy.
  u64 record_bytes;      // Files that have been submitted and have no result yet.
  u64 record_bytes_max;  // What that may grow to when several jobs are busy.
  u64 result_bytes;      // Results that wait for earlier ones, or for the sink.
  u64 link_cache_bytes;
};

}  // namespace dragon
