#include "engine/load/device_queue.h"

#include "support/catch.h"

namespace dragon::test {
namespace {

struct OneQueue {
  void add(JobId job, u64 rank, u64 inode) {
    queue.add(
        {{job, rank}, std::make_shared<const File>(File{.identity = {.inode = inode}}), {0, 100}},
        {});
  }

  LoadBudget budget{1 * kMiB};
  std::vector<LoaderEvent> events;
  DeviceQueue queue{{{1, 1, 1, {}, 1}, true, kUnlimited, 1}, budget, events};
};

}  // namespace

TEST_CASE("a spinning disk locates files in the order of their inodes, and reads them by place") {
  OneQueue disk;
  for (const u64 rank : {0, 1, 2}) disk.add(0, rank, 10 - rank);
  REQUIRE(!disk.queue.next({}));  // It waits for more files.
  disk.queue.stop_gathering(0);
  const Operation locate = disk.queue.next({}).value();
  REQUIRE(std::get<operation::Locate>(locate).loads.front()->request.id.rank == 2);
  disk.queue.finish(locate, {.disk_positions = {500, 100, 300}}, {});

  std::vector<u64> order;
  while (const std::optional<Operation> read = disk.queue.next({})) {
    order.push_back(std::get<operation::Read>(*read).load->request.id.rank);
    disk.queue.finish(*read, {}, {});
  }
  REQUIRE(order == std::vector<u64>{1, 0, 2});
}

TEST_CASE("a job that is stopped while its disk hangs in any operation hears of the hang") {
  for (const bool hangs : {false, true}) {
    OneQueue disk;
    for (const u64 rank : {0, 1}) disk.add(0, rank, rank);
    disk.queue.stop_gathering(0);
    const Operation locate = disk.queue.next({}).value();
    disk.queue.stop(0);
    REQUIRE(disk.events.size() == 1);
    hangs ? disk.queue.time_out(locate, {}) : disk.queue.finish(locate, {}, {});
    REQUIRE(std::get<Loaded>(disk.events.at(1)).error.value().kind ==
            (hangs ? InputError::Kind::timed_out : InputError::Kind::cancelled));
  }
}

TEST_CASE("a file whose last read was skipped is cancelled, and not complete") {
  OneQueue disk;
  disk.add(0, 0, 0);
  disk.queue.stop_gathering(0);
  Operation next = disk.queue.next({}).value();
  if (std::holds_alternative<operation::Locate>(next)) {
    disk.queue.finish(next, {.disk_positions = {0}}, {});
    next = disk.queue.next({}).value();
  }
  REQUIRE(std::get<operation::Read>(next).is_last);
  disk.queue.stop(0);
  disk.queue.finish(next, {.was_skipped = true}, {});
  REQUIRE(disk.events.size() == 1);
  REQUIRE(std::get<Loaded>(disk.events[0]).error.value().kind == InputError::Kind::cancelled);
}

}  // namespace dragon::test
