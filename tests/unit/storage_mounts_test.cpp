#include "io/storage_mounts.h"

#include "base/text.h"
#include "support/catch.h"
#include "support/scratch.h"

namespace dragon::test {

TEST_CASE("paths are matched to the innermost mounts of storage by their spelling") {
  const Scratch scratch;
  const std::string table =
      "1 0 8:1 / / rw - ext4 /dev/sda1 rw\n"
      "2 1 8:17 / /srv rw - xfs /dev/sdb1 rw\n"
      "3 2 8:33 / /srv/a rw - xfs /dev/sdc1 rw\n"
      "4 2 0:50 / /srv/a-b rw - nfs4 host:/ rw\n"
      "5 3 0:51 / /srv/a/tmp rw - tmpfs tmpfs rw\n";
  const StorageMounts mounts(MountTable::read(scratch.write("mountinfo", as_bytes(table))->path),
                             "/srv/a-b");
  const auto point_of = [&](std::string_view path) {
    const Mount* const mount = mounts.containing(path);
    return mount != nullptr ? mount->point : "";
  };
  for (const char* path : {"/srv/a", "/srv/a/tmp/x", "../a/x", "./../a/"})
    REQUIRE(point_of(path) == "/srv/a");
  REQUIRE(point_of("/srv/a-b/x") == "/srv/a-b");
  for (const char* path : {"/srv", "/srv/ab", "x", "..", "-"}) REQUIRE(point_of(path).empty());
  REQUIRE(mounts.beneath("/").size() == 2);
  REQUIRE(mounts.beneath("/srv/a").empty());
}

}  // namespace dragon::test
