// The options that say what to compute, as typed.
#pragma once

#include "cli/command_line.h"
#include "cli/config/values.h"
#include "model/recipe.h"

namespace dragon {

// `typed` is a value of -a, in any case and with any hyphens. Throws UsageError.
DigestSpec spec_among(const std::vector<std::string_view>& names, const Value& typed);
// `chunking` is a value of --chunks. Throws UsageError.
DigestSpec chunked(const DigestSpec& algorithm, const Value& chunking);

struct RecipeOptions {
  // The line of --help that lists the algorithms.
  static std::string help();

  void declare(CommandLine& line);
  // Refuses a combination that makes no sense.
  RecipePtr resolve() const;

  std::vector<std::string> algorithms;
  std::optional<std::string> chunks;
  std::optional<std::string> part_size;
};

}  // namespace dragon
