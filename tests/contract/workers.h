// The kinds of worker that the contract tests run on.
#pragma once

#include "engine/run.h"
#include "support/server_process.h"

namespace dragon::test {

constexpr std::array kKinds{WorkerKind::cpu, WorkerKind::gpu, WorkerKind::remote};

inline WorkerSettings only(WorkerKind kind, u64 memory_bytes = 8 * kMiB) {
  static const ServerProcess server;
  WorkerSettings workers{{kind}, 3, memory_bytes, 0, 1024, levels_under_test().back()};
  workers.servers = {server.settings()};
  return workers;
}

inline RecipePtr recipe_of(std::vector<DigestSpec> specs) {
  return std::make_shared<const Recipe>(Recipe{std::move(specs)});
}

}  // namespace dragon::test
