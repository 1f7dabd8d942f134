// Suggests what a mistyped name was meant to be.
#pragma once

#include <string_view>
#include <vector>

namespace dragon {

// A name that starts with `typed` if there is one, and else the one that the fewest edits give.
// `names` must not be empty.
std::string_view nearest_to(std::string_view typed, const std::vector<std::string_view>& names);

}  // namespace dragon
