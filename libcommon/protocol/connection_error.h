// Why a connection could not be made, or ended.
#pragma once

#include <array>
#include <string>
#include <string_view>

namespace dragon::protocol {

struct ConnectionError {
  enum class Kind {
    unknown_host,
    refused,
    unreachable,
    timed_out,
    not_dragon,
    wrong_version,
    not_allowed,
    wrong_key,
    busy,
    closed,
    broken,
    no_ucx,
  };

  std::string_view name() const {
    constexpr std::array<std::string_view, 12> kNames{
        "unknown host",   "refused",         "unreachable", "timed out", "not a DRAGON server",
        "wrong version",  "not allowed",     "wrong key",   "busy",      "connection lost",
        "protocol error", "transport failed"};
    return kNames[static_cast<size_t>(kind)];
  }

  std::string text() const { return std::string(name()) + " (" + detail + ")"; }

  Kind kind;
  std::string detail;
};

}  // namespace dragon::protocol
