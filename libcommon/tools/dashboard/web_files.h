// The files of the folder `web`, which the build puts into the program.
#pragma once

#include <map>
#include <string_view>

namespace dragon::dashboard {

// The text of each file, by its name.
const std::map<std::string_view, std::string_view>& web_files();

}  // namespace dragon::dashboard
