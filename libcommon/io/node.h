// A directory entry of any kind, with all that the file system stores about it apart from its
// content. Any thread may call the function.
#pragma once

#include <vector>

#include "io/status.h"

namespace dragon {

struct Xattr {
  bool operator==(const Xattr&) const = default;

  std::string name;
  std::string value;
};

struct Metadata {
  u32 mode = 0;  // With the bits for the type.
  u32 user = 0;
  u32 group = 0;
  u64 device_number = 0;      // Of a block or character device.
  std::string link_target{};  // Of a symbolic link.
  std::vector<Xattr> xattrs{};
  int xattr_error = 0;  // If this errno value is set, `xattrs` is incomplete.
};

struct Node {
  File file;  // It is not to be read unless `metadata.mode` says that it is a regular file.
  Metadata metadata;
};

// `directory` and `name` are as for fstatat(2), and `status` is its answer. No symbolic link is
// followed, and nothing is opened. Throws InputError.
Metadata metadata_at(int directory, const std::string& name, const struct stat& status,
                     bool wants_xattrs);

}  // namespace dragon
