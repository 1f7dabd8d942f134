// What the comparison has found out about one path.
#pragma once

#include "tools/diff/entry.h"

namespace dragon::diff {

// A path's lines are printed in this order.
enum class Class : u8 { missing, extra, type, content, link, meta, unreadable };
constexpr std::array<std::string_view, 7> kClassNames{"MISSING", "EXTRA", "TYPE",      "CONTENT",
                                                      "LINK",    "META",  "UNREADABLE"};

enum class MetaKind : u8 { mode, owner, mtime, xattrs, acls, hardlinks };
constexpr std::array<std::string_view, 6> kMetaNames{"mode",   "owner", "mtime",
                                                     "xattrs", "acls",  "hardlinks"};

struct MetaKinds {
  bool has(MetaKind kind) const { return (bits >> static_cast<unsigned>(kind) & 1U) != 0; }
  void add(MetaKind kind) { bits |= 1U << static_cast<unsigned>(kind); }
  static MetaKinds all() { return {(1U << kMetaNames.size()) - 1}; }

  unsigned bits = 0;
};

struct Finding {
  Class difference = Class::missing;
  std::string detail{};
  MetaKinds kinds{};  // For META.
};

struct PathResult {
  // Keeps the findings in order. One of a class that is there already is joined to it.
  void add(Finding finding);
  void add_unreadable(size_t side, const std::string& cause) {
    add({Class::unreadable, std::string(kSideNames.at(side)) + ": " + cause});
    needs_copy |= side == kNew;
  }
  bool has(Class difference) const;
  size_t owned_bytes() const;

  std::string path;  // As in Entry.
  std::vector<Finding> findings{};
  // If both sides have been asked for the content: the files as they were listed.
  std::optional<BothSides<FileIdentity>> being_read{};
  bool may_remember = false;  // Whether --state may record it if they match.
  bool needs_copy = false;    // From OLD to NEW.
  // Only for --format files0, if the file has other hard links in OLD: its Entry::key().
  std::string link_key{};
};

}  // namespace dragon::diff
