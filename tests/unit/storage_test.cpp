#include "io/storage.h"

#include <fcntl.h>
#include <sys/sysmacros.h>

#include <algorithm>
#include <thread>

#include "base/cgroup.h"
#include "base/text.h"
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

TEST_CASE("a disk is rotational if sysfs says so of it or a device under it, except virtio") {
  const Scratch sysfs;
  const auto add = [&](unsigned minor, const std::string& device, const std::string& file,
                       std::string_view text) {
    sysfs.write("devices/" + device + "/" + file, as_bytes(text));
    fs::create_directories(sysfs.path("dev/block"));
    fs::create_symlink(sysfs.path("devices/" + device),
                       sysfs.path("dev/block/8:" + std::to_string(minor)));
    return makedev(8, minor);
  };
  const auto spins = [&](u64 device) { return is_rotational(device, sysfs.path()); };
  REQUIRE(spins(add(0, "pci/sda", "queue/rotational", "1\n")));
  REQUIRE(spins(add(1, "pci/sda/sda1", "partition", "1\n")));
  REQUIRE(!spins(add(2, "pci/nvme0n1", "queue/rotational", "0\n")));
  REQUIRE(!spins(add(3, "pci/virtio2/vda", "queue/rotational", "1\n")));
  REQUIRE(!spins(makedev(0, 40)));

  const auto stack_on = [&](unsigned minor, const std::string& lower) {
    const std::string name = "virtual/dm-" + std::to_string(minor);
    const u64 device = add(minor, name, "queue/rotational", "1\n");
    fs::create_directories(sysfs.path("devices/" + name + "/slaves"));
    fs::create_symlink(sysfs.path("devices/" + lower),
                       sysfs.path("devices/" + name + "/slaves/lower"));
    return device;
  };
  REQUIRE(spins(stack_on(4, "pci/sda/sda1")));
  REQUIRE(!spins(stack_on(5, "pci/virtio2/vda")));
}

TEST_CASE("a cold disk admits one reader at a time, and a warm one admits all") {
  Disk disk(true, 1);
  std::atomic<int> inside = 0;
  std::atomic<int> overlaps = 0;
  {
    std::vector<std::jthread> readers;
    for (u64 reader = 0; reader < 4; ++reader) {
      readers.emplace_back([&, reader] {
        for (u64 turn = 0; turn < 200; ++turn) {
          disk.enter(turn * 4 + reader);
          overlaps += inside++;
          std::this_thread::yield();
          --inside;
          disk.leave(true);
        }
      });
    }
  }
  REQUIRE(overlaps == 0);
  REQUIRE(disk.limits_readers());
  disk.enter(0);
  disk.leave(false);
  REQUIRE(!disk.limits_readers());
  disk.note_cache_miss();
  REQUIRE(disk.limits_readers());
}

TEST_CASE("a file that is overwritten, truncated or deleted while it is open gives an error") {
  const Scratch scratch;
  Storage storage(Root(), {});
  Reader reader(storage);
  Bytes buffer(100000);
  for (int damage = 0; damage < 3; ++damage) {
    const FilePtr file = scratch.write("file", Bytes(200000, 1));
    OpenFile open = reader.open(*file, 0);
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
