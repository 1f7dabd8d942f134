// Loads a YAML configuration file, with limits on its depth and on its size with aliases expanded.
// Failures throw Error, with the line number.
#pragma once

#include <yaml-cpp/yaml.h>

#include <string>

namespace dragon {

// Returns a null node if the file has no content.
YAML::Node load_document(const std::string& path);

// `FILE:LINE`.
std::string place_of(const std::string& path, const YAML::Mark& mark);

}  // namespace dragon
