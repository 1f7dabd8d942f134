// The YAML of a configuration file, however it was saved, and safe to walk: no alias makes it much
// larger than its text. Failures throw Error, with the line.
#pragma once

#include <yaml-cpp/yaml.h>

#include <string>

namespace dragon {

// Null if the file says nothing.
YAML::Node load_document(const std::string& path);

// `FILE:LINE`.
std::string place_of(const std::string& path, const YAML::Mark& mark);

}  // namespace dragon
