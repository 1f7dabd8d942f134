// Measures each stage apart, and then all of them together, through the code that real runs use.
#pragma once

#include "base/log.h"
#include "engine/settings.h"
#include "tools/bench/figures.h"

namespace dragon::bench {

struct Plan {
  RecipePtr recipe;
  bool with_other_recipes = false;
  WorkerSettings workers;
  std::vector<std::string> paths;
};

// `announce` is told what is about to be measured. A server that does not answer is an absent
// figure. Throws WorkerError if a digest is wrong.
Figures measure_stages(const Plan& plan, Log& log,
                       const std::function<void(const std::string&)>& announce);

// Only latency against message size, for each server.
Figures sweep_servers(const Plan& plan, const std::function<void(const std::string&)>& announce);

}  // namespace dragon::bench
