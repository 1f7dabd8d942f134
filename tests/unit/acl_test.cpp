#include "tools/diff/acl.h"

#include <endian.h>

#include "base/text.h"
#include "protocol/codec.h"
#include "support/catch.h"

namespace dragon::test {
namespace {

struct Nfs4Entry {
  u32 flags;
  std::string who;
};

std::string nfs4_acl_text(const std::vector<Nfs4Entry>& entries) {
  protocol::Writer out;
  out.put(htobe32(static_cast<u32>(entries.size())));
  for (auto [flags, who] : entries) {
    for (const u32 number : {0U, flags, 0x21U, static_cast<u32>(who.size())})
      out.put(htobe32(number));
    who.resize(divide_up<size_t>(who.size(), 4) * 4);
    out.put_bytes(as_bytes(who));
  }
  return diff::acl_in({"system.nfs4_acl", std::string(as_text(out.bytes()))}, {}).value().value;
}

TEST_CASE("An NFSv4 ACL counts only if it says more than a mode can") {
  REQUIRE(nfs4_acl_text({{0, "OWNER@"}, {0x40, "GROUP@"}, {0, "EVERYONE@"}}).empty());
  REQUIRE(nfs4_acl_text({{0, "OWNER@"}, {0, "1000"}}) == "0:0:OWNER@:21,0:0:1000:21");
  REQUIRE(nfs4_acl_text({{3, "OWNER@"}}) == "0:3:OWNER@:21");
}

TEST_CASE("An ACL that cannot be parsed is compared byte for byte") {
  const auto text = [](const char* value) {
    return diff::acl_in({"system.posix_acl_access", value}, {}).value().value;
  };
  REQUIRE_FALSE(text("a").empty());
  REQUIRE(text("a") != text("b"));
  REQUIRE_FALSE(diff::acl_in({"user.acl", "a"}, {}));
}

}  // namespace
}  // namespace dragon::test
