// One side of a comparison, where its data lies: it lists the tree, and hashes the files that it is
// asked for. A side on this machine is served by a thread, and any other by `dragon-diff --server`.
#pragma once

#include "engine/run.h"
#include "tools/diff/exchange.h"

namespace dragon::diff {

struct SideResources {
  Engine* engine = nullptr;  // Null if the request wants no content.
  WalkThreads walk_threads{};
  // These two may be empty. They are called on the side's own threads.
  FileFilter is_own_output{};
  std::function<void(const Progress&)> on_tick{};
};

// Returns once the input has ended. An error is sent to the peer, and is not thrown.
void serve_side(int input, int output,
                const std::function<SideResources(const Request&)>& resources_for);

}  // namespace dragon::diff
