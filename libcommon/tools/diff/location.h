// Where a side lies, as the user typed it.
#pragma once

#include "net/address.h"

namespace dragon::diff {

struct Location {
  // `PATH` or `[USER@]HOST:PATH`. As in rsync, it is on this machine if it has no colon before its
  // first slash. Throws UsageError.
  static Location parse(const std::string& text);

  std::string text;
  std::optional<net::Address> host;
  std::string path;
};

}  // namespace dragon::diff
