// Where to cut one file under one recipe.
//
// Any cut gives the right answer, so this is only about speed. A file is divided into stripes,
// which are independent because no serial piece crosses between them. A stripe longer than a task
// is hashed as a chain of tasks, called links, each starting from the previous one's hash states.
#pragma once

#include "base/limits.h"
#include "model/file.h"
#include "model/recipe.h"

namespace dragon {

// Smaller tasks would spend too much of their time being scheduled.
constexpr u64 kTaskBytesMin = 1 * kMiB;
// Bounds the size of one task's result when chunks are tiny.
constexpr u64 kSpanPiecesMax = 16384;

struct PlanSettings {
  u64 block_bytes = 0;
  // The most inline data in one task, so that several tasks fit in memory.
  u64 inline_task_bytes = 0;
  // How many spans the workers can make progress on at once.
  u64 parallelism = 1;
  // Whether tasks may be sent to a server.
  bool has_servers = false;
  // Content-defined scans are not lengthened past this to make their overlap cheaper.
  u64 scan_bytes_max = kUnlimited;
};

struct Layout {
  u64 stripe_bytes = 0;
  u64 link_bytes = 0;
  // The span length to use while servers are configured but do little of the work.
  u64 wide_bytes = 0;
  // For content-defined chunks: see Span.
  u64 overlap = 0;
  u64 chunk_bytes_max = 0;
};

Layout layout_for(const Recipe& recipe, const PlanSettings& settings, const File& file,
                  ReadMode mode);

}  // namespace dragon
