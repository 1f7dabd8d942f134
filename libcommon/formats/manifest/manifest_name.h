// What a manifest's file name says of its algorithm. Names are as -a takes them. No I/O.
#pragma once

#include <optional>
#include <string>
#include <vector>

namespace dragon {

// The algorithms that appear as words in the name, as in SHA256SUMS, data.b3 or manifest-md5.txt.
std::vector<std::string> algorithms_named_by(const std::string& file_name);

// For a path such as a/tool.tar.sha256, whose extension names an algorithm: a/tool.tar.
std::optional<std::string> file_beside(const std::string& manifest_path);

}  // namespace dragon
