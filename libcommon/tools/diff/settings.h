// What dragon-diff has been asked to do.
#pragma once

#include "engine/settings.h"
#include "tools/diff/exchange.h"
#include "tools/diff/location.h"
#include "tools/diff/metadata_comparer.h"

namespace dragon::diff {

enum class Format { text, jsonl, files0 };

struct Settings {
  BothSides<Location> locations;
  std::string remote_program;
  Request request;  // For both sides, without the root.
  MetadataRules metadata;
  bool ignores_extra = false;
  bool lists_ranges = false;
  Format format = Format::text;
  std::optional<std::string> state;
  WorkerSettings workers;  // For the sides on this machine.
};

}  // namespace dragon::diff
