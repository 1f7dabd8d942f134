// Turns the extended attributes that hold access control lists into text. Two lists get the same
// text if they mean the same, however their file systems store them. No I/O.
#pragma once

#include <functional>

#include "io/node.h"

namespace dragon::diff {

// Gives the text for a user's or a group's number.
using IdText = std::function<std::string(u32 id, bool is_group)>;

// Nullopt if the attribute holds no ACL. Otherwise the name is `access`, `default`, `nfs4` or
// `cifs`. The value is empty if the attribute adds nothing to the mode and the other attributes.
std::optional<Xattr> acl_in(const Xattr& xattr, const IdText& id_text);

}  // namespace dragon::diff
