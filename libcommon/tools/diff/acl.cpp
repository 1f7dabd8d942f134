#include "tools/diff/acl.h"

#include <endian.h>
#include <fmt/ranges.h>
#include <linux/posix_acl.h>
#include <linux/posix_acl_xattr.h>

#include <algorithm>
#include <map>

#include "base/short_digest.h"
#include "protocol/codec.h"

namespace dragon::diff {
namespace {

// As getfacl(1) shows it, with commas between the entries.
std::string posix_text(protocol::Reader in, bool is_default, const IdText& id_text) {
  protocol::require(in.get<u32>() == POSIX_ACL_XATTR_VERSION, "unknown version");
  std::map<std::pair<u16, std::string>, u16> rights;  // By tag and qualifier.
  bool has_named_entries = false;
  while (in.bytes_left() != 0) {
    const auto tag = in.get<u16>();
    const auto permissions = in.get<u16>();
    const auto id = in.get<u32>();
    const bool is_named = tag == ACL_USER || tag == ACL_GROUP;
    rights[{tag, is_named ? id_text(id, tag == ACL_GROUP) : ""}] = permissions;
    has_named_entries |= is_named;
  }
  // `setfacl -x` leaves a mask behind. The mode shows the mask in place of the group's rights, so
  // the list adds nothing unless the group has less than that.
  const auto mask = rights.find({ACL_MASK, ""});
  if (!has_named_entries &&
      (mask == rights.end() || (mask->second & ~rights[{ACL_GROUP_OBJ, ""}]) == 0)) {
    if (!is_default) return "";
    if (mask != rights.end()) rights[{ACL_GROUP_OBJ, ""}] = rights.extract(mask).mapped();
  }

  std::vector<std::string> entries;
  for (const auto& [who, bits] : rights) {
    const auto& [tag, qualifier] = who;
    const char* const kind = tag == ACL_USER_OBJ || tag == ACL_USER     ? "user"
                             : tag == ACL_GROUP_OBJ || tag == ACL_GROUP ? "group"
                             : tag == ACL_MASK                          ? "mask"
                                                                        : "other";
    entries.push_back(
        fmt::format("{}:{}:{}{}{}", kind, qualifier, (bits & ACL_READ) != 0 ? 'r' : '-',
                    (bits & ACL_WRITE) != 0 ? 'w' : '-', (bits & ACL_EXECUTE) != 0 ? 'x' : '-'));
  }
  return fmt::to_string(fmt::join(entries, ","));
}

// The entries of RFC 7530, section 6.2.1, as TYPE:FLAGS:WHO:RIGHTS. Their order matters. An NFS
// server makes up a list for every file from its mode, with only the three special principals.
std::string nfs4_text(protocol::Reader in) {
  constexpr u32 kInheritanceFlags = 0xf;
  constexpr u32 kDenyType = 1;
  const auto number = [&] { return be32toh(in.get<u32>()); };
  std::vector<std::string> entries;
  bool is_only_mode = true;
  for (u32 count = number(); count != 0; --count) {
    const u32 type = number();
    const u32 flags = number();
    const u32 rights = number();
    const size_t length = number();
    const std::string_view who =
        as_text(in.get_bytes(divide_up<size_t>(length, 4) * 4).first(length));
    is_only_mode &= type <= kDenyType && (flags & kInheritanceFlags) == 0 &&
                    (who == "OWNER@" || who == "GROUP@" || who == "EVERYONE@");
    entries.push_back(fmt::format("{}:{:x}:{}:{:x}", type, flags, who, rights));
  }
  return is_only_mode ? "" : fmt::to_string(fmt::join(entries, ","));
}

}  // namespace

std::optional<Xattr> acl_in(const Xattr& xattr, const IdText& id_text) {
  const std::string& name = xattr.name;
  // XFS shows root the same lists a second time, in its own format.
  if (name == "trusted.SGI_ACL_FILE" || name == "trusted.SGI_ACL_DEFAULT") return Xattr{};
  Xattr acl{name == "system.posix_acl_access"    ? "access"
            : name == "system.posix_acl_default" ? "default"
            : name == "system.nfs4_acl"          ? "nfs4"
            : name == "system.cifs_acl"          ? "cifs"
                                                 : ""};
  if (acl.name.empty()) return {};
  try {
    const protocol::Reader in(as_bytes(xattr.value));
    if (acl.name == "nfs4") return Xattr{acl.name, nfs4_text(in)};
    if (acl.name != "cifs") return Xattr{acl.name, posix_text(in, acl.name == "default", id_text)};
  } catch (const protocol::Malformed&) {
    // A list that cannot be parsed is compared byte for byte, as those of Windows are.
  }
  acl.value = to_hex(as_bytes(blake3_of(xattr.value)));
  return acl;
}

}  // namespace dragon::diff
