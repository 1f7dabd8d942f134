#include <fcntl.h>
#include <sys/sysmacros.h>

#include <algorithm>
#include <filesystem>
#include <thread>

#include "base/cgroup.h"
#include "base/text.h"
#include "io/device_detection.h"
#include "io/reader.h"
#include "io/sorted_names.h"
#include "support/catch.h"
#include "support/scratch.h"

namespace dragon::test {

namespace fs = std::filesystem;

TEST_CASE("names come out sorted, in memory or spilled to disk, also for nested directories") {
  for (const size_t bytes_max : {size_t{300}, size_t{40000}, size_t{1} << 24}) {
    Random random(bytes_max);
    SpillFile spill;
    const auto fill = [&](SortedNames& names) {
      std::vector<std::string> added(3000);
      for (std::string& name : added) {
        for (u64 length = between(random, 1, 80); length != 0; --length)
          name += static_cast<char>(between(random, 1, 255));
        names.add(name);
      }
      names.sort();
      std::sort(added.begin(), added.end());
      return added;
    };
    SortedNames outer(spill, bytes_max);
    const std::vector<std::string> expected = fill(outer);
    REQUIRE((spill.size() != 0) == (bytes_max < 100000));
    for (size_t i = 0; i < expected.size(); ++i) {
      REQUIRE((outer.next() == expected[i]));
      if (i != 1000) continue;
      SortedNames inner(spill, bytes_max);
      for (const std::string& name : fill(inner)) REQUIRE((inner.next() == name));
      REQUIRE(!inner.next());
    }
    REQUIRE(!outer.next());
    REQUIRE(spill.size() == 0);
  }
}

TEST_CASE("the tightest limit of a cgroup and its ancestors applies, in cgroup v1 and v2") {
  const Scratch top;
  const auto limits_for = [&](std::string_view membership) {
    top.write("membership", as_bytes(membership));
    const CgroupLimits found = CgroupLimits::read(top.path("membership"), top.path("fs"));
    return std::pair(found.processors.value_or(0), found.memory_bytes.value_or(0));
  };
  top.write("fs/job/cpu.max", as_bytes("250000 100000\n"));
  top.write("fs/job/memory.max", as_bytes("9000\n"));
  top.write("fs/job/a:b/cpu.max", as_bytes("max 100000\n"));
  top.write("fs/job/a:b/memory.max", as_bytes("7000\n"));
  top.write("fs/cpu/cpu.cfs_quota_us", as_bytes("-1\n"));
  top.write("fs/cpu/job/cpu.cfs_quota_us", as_bytes("400\n"));
  top.write("fs/cpu/job/cpu.cfs_period_us", as_bytes("100\n"));
  top.write("fs/memory/memory.limit_in_bytes", as_bytes("5000\n"));
  REQUIRE(limits_for("0::/job/a:b\n") == std::pair<u64, u64>(3, 7000));
  REQUIRE(limits_for("3:cpuset:/\n2:cpu,cpuacct:/job\n1:memory:/docker/1\n0::/\n") ==
          std::pair<u64, u64>(4, 5000));
  REQUIRE(limits_for("0::/\n") == std::pair<u64, u64>(0, 0));
}

TEST_CASE("sysfs gives the disk or the array beneath a device, and whether that spins") {
  const Scratch sysfs;
  const auto add = [&](unsigned minor, const std::string& device, const std::string& file,
                       std::string_view text) {
    sysfs.write("devices/" + device + "/" + file, as_bytes(text));
    fs::create_directories(sysfs.path("dev/block"));
    fs::create_symlink(sysfs.path("devices/" + device),
                       sysfs.path("dev/block/8:" + std::to_string(minor)));
    return makedev(8, minor);
  };
  const auto detect = [&](u64 device) { return detect_device(device, nullptr, sysfs.path()); };
  const auto spins = [&](u64 device) { return detect(device).kind == DeviceKind::rotational; };
  REQUIRE(spins(add(0, "pci/sda", "queue/rotational", "1\n")));
  REQUIRE(spins(add(1, "pci/sda/sda1", "partition", "1\n")));
  REQUIRE(!spins(add(2, "pci/nvme0n1", "queue/rotational", "0\n")));
  REQUIRE(!spins(add(3, "pci/virtio2/vda", "queue/rotational", "1\n")));
  REQUIRE(!spins(makedev(0, 40)));

  const auto stack_on = [&](unsigned minor, const std::vector<std::string>& members) {
    const std::string name = "virtual/dm-" + std::to_string(minor);
    const u64 device = add(minor, name, "queue/rotational", "1\n");
    const fs::path slaves = sysfs.path("devices/" + name + "/slaves");
    fs::create_directories(slaves);
    for (const std::string& member : members)
      fs::create_symlink(sysfs.path("devices/" + member), slaves / fs::path(member).filename());
    return device;
  };
  REQUIRE(spins(stack_on(4, {"pci/sda/sda1"})));
  REQUIRE(!spins(stack_on(5, {"pci/virtio2/vda"})));
  for (const unsigned minor : {0, 1, 4}) REQUIRE(detect(makedev(8, minor)).name == "sda");

  add(6, "pci/sdb", "queue/rotational", "1\n");
  const DeviceInfo array = detect(stack_on(7, {"pci/sda/sda1", "pci/sdb"}));
  REQUIRE((array.name == "dm-7" && array.spindles == 2));
  REQUIRE(detect(stack_on(8, {"virtual/dm-7"})).key == array.key);
}

TEST_CASE("the datasets of a ZFS pool are one device, and two NFS mounts are two") {
  const Scratch scratch;
  scratch.write("mountinfo", as_bytes("1 0 0:50 / / rw shared:1 - zfs tank/root rw\n"
                                      "2 1 0:51 / /my\\040data rw - zfs tank/data rw\n"
                                      "3 2 0:52 / /my\\040data/a rw - nfs4 nas:/a rw\n"
                                      "4 2 0:53 / /my\\040data/b rw - nfs4 nas:/b rw\n"));
  const MountTable mounts = MountTable::read(scratch.path("mountinfo"));
  const auto detect = [&](const std::string& path) {
    const Mount* const mount = mounts.containing(path);
    return detect_device(mount->device, mount, scratch.path());
  };
  REQUIRE(detect("/etc/passwd").key == detect("/my data/ab").key);
  REQUIRE(detect("/my data/a/f").key != detect("/my data/b/f").key);
  REQUIRE(detect("/my data/a").name == "/my data/a");
  REQUIRE(!detect("/my data/a").is_local);
}

TEST_CASE("a file that is overwritten, truncated or deleted while it is open gives an error") {
  const Scratch scratch;
  Storage storage(Root(), {});
  Reader reader(storage);
  Bytes buffer(100000);
  for (int damage = 0; damage < 3; ++damage) {
    const FilePtr file = scratch.write("file", Bytes(200000, 1));
    Reader::Handle open = reader.open(*file, ReadMode::blocking);
    reader.read(open, 0, buffer);
    std::this_thread::sleep_for(std::chrono::milliseconds(20));  // A tick of a coarse clock.
    if (damage == 0) scratch.write("file", Bytes(200000, 2));
    if (damage == 1) fs::resize_file(file->path, 150000);
    if (damage == 2) fs::remove(file->path);
    const auto read_the_rest = [&] {
      reader.read(open, 100000, buffer);
      Reader::close(std::move(open));
    };
    REQUIRE_THROWS_AS(read_the_rest(), InputError);
  }
}

TEST_CASE("a mapped file that shrinks reads as zeros, and the process survives SIGBUS") {
  const Scratch scratch;
  const FilePtr file = scratch.write("f", Bytes(3 << 20, 7));
  const Descriptor descriptor = Root().open(file->path, O_RDONLY);
  const auto other = Mapping::make(descriptor.get(), 0, 4096);
  const auto mapping = Mapping::make(descriptor.get(), 5000, 3 << 20);
  REQUIRE(mapping->view(5000, 1, 0)[0] == 7);
  std::filesystem::resize_file(file->path, 8192);
  REQUIRE(!mapping->had_bus_error());
  REQUIRE(mapping->view(2 << 20, 1, 0)[0] == 0);
  REQUIRE(mapping->had_bus_error());
  REQUIRE((other->view(0, 1, 0)[0] == 7 && !other->had_bus_error()));
}

}  // namespace dragon::test
