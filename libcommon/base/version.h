// The version of the programs. That of the protocol is in protocol/frame.h.
#pragma once

#include <string_view>

namespace dragon {

constexpr std::string_view version() { return DRAGON_VERSION; }

}  // namespace dragon
