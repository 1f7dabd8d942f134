// What one side knows of one path. Paths start with `.`, which is the root.
#pragma once

#include <sys/stat.h>

#include <array>

#include "io/node.h"

namespace dragon::diff {

// The indexes of the two sides, in every array that has something for each.
constexpr size_t kOld = 0;
constexpr size_t kNew = 1;
constexpr std::array<std::string_view, 2> kSideNames{"OLD", "NEW"};

template <class T>
using BothSides = std::array<T, 2>;

// The metadata that neighbouring entries often have in common, in the form in which it is compared.
struct Attributes {
  bool operator==(const Attributes&) const = default;

  u32 mode = 0;
  std::string user;  // A number, or with --owner-names a name if there is one.
  std::string group;
  std::vector<Xattr> xattrs;  // By name, without the ACLs. A long value is replaced by its digest.
  std::vector<Xattr> acls;    // By name: see acl_in().
  std::string error;          // Why those two lists are incomplete, if they are.
};

struct Entry {
  enum class Kind : u8 {
    found,
    // It could not be examined. If the path ends in a slash, it is a directory that has an entry of
    // its own, and could not be listed.
    unreadable,
    // It was moved here after its directory had been listed. These come last, in any order.
    late,
  };

  u32 type() const { return attributes.mode & S_IFMT; }
  bool is_root() const { return path == "."; }
  // A block device is read only if the user names it.
  bool has_content() const { return type() == S_IFREG || (type() == S_IFBLK && is_root()); }
  u64 content_bytes() const { return kind == Kind::found && has_content() ? identity.size : 0; }
  bool has_other_links() const { return kind == Kind::found && type() != S_IFDIR && links > 1; }
  std::string key() const { return identity_key(identity, handle); }

  Kind kind = Kind::found;
  std::string path;
  std::string cause{};  // For the other kinds. The remaining members are only for `found`.
  FileIdentity identity{};
  u32 links = 1;
  std::string handle{};  // As in File.
  std::string target{};  // Of a symbolic link, or a device's number as MAJOR:MINOR.
  Attributes attributes{};
};

// The path as it is printed: relative to the root, which is `.` itself.
inline std::string_view shown_path(std::string_view path) {
  if (path.ends_with('/')) path.remove_suffix(1);
  return path == "." ? path : path.substr(2);
}

// What an entry takes of limits::kDiffWindowBytes. Both ends must calculate it alike.
inline size_t window_bytes_of(const Entry& entry) { return 256 + entry.path.size(); }

}  // namespace dragon::diff
