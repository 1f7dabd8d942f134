// How the paths in a manifest stand for the names of files. No I/O.
#pragma once

#include <string>
#include <vector>

namespace dragon {

struct NameRules {
  // BagIt percent-encodes LF and CR, and since RFC 8493 the percent sign too.
  enum class Bag : unsigned char { none, before_rfc, rfc };

  std::string name_for(std::string listed) const;
  // For a bag: the name under the other rule for the percent sign, since tools mix the two up.
  std::string other_name_for(const std::string& listed) const;

  Bag bag = Bag::none;
  std::string prefix{};  // It is removed from the paths that have it.
};

// The other spellings that a name may have after it came from another system, the likeliest first.
// With `drops_root`, they have no drive letter or server.
std::vector<std::string> look_alikes_of(const std::string& name, bool drops_root);

// Whether the path is absolute, or climbs out of the directory that it starts from.
bool leaves_directory(const std::string& path);

}  // namespace dragon
