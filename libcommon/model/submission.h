// A request to hash one file.
#pragma once

#include <any>

#include "model/file.h"
#include "model/ranges.h"
#include "model/recipe.h"

namespace dragon {

struct Submission {
  FilePtr file;
  // Null for the whole file. Otherwise only the chunks in these ranges are read: the recipe must
  // have fixed chunks alone, and each range must start at a chunk boundary and end at one or at the
  // file's end.
  RangesPtr ranges;
  RecipePtr recipe;
  std::any cookie{};  // Opaque to the engine. It is returned with the file's results.
};

}  // namespace dragon
