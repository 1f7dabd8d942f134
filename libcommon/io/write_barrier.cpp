#include "io/write_barrier.h"

#include <unistd.h>

#include <ctime>
#include <limits>
#include <thread>

#include "base/limits.h"

namespace dragon {
namespace {

using std::chrono::nanoseconds;

// A write to a small file is assumed to finish within this time, so older small files skip the
// lseek(). That call adds up to 5% to the time for a tree of them, and on NFS is a round trip.
constexpr std::chrono::seconds kSmallWriteTimeMax{30};

// How often the kernel's coarse clock is meant to move.
nanoseconds kernel_tick() {
  static const nanoseconds tick = [] {
    timespec resolution{};
    ::clock_getres(CLOCK_REALTIME_COARSE, &resolution);
    return nanoseconds(resolution.tv_nsec);
  }();
  return tick;
}

}  // namespace

Timestamp file_clock_now() {
  timespec now{};
  ::clock_gettime(CLOCK_REALTIME_COARSE, &now);
  return {now.tv_sec, static_cast<u32>(now.tv_nsec)};
}

nanoseconds timestamp_resolution(const Timestamp& changed) {
  return changed.granularity() + kernel_tick();
}

nanoseconds time_until_next_tick(const Timestamp& changed) {
  const nanoseconds age = Timestamp::of(std::chrono::system_clock::now()) - changed;
  const nanoseconds tick = timestamp_resolution(changed);
  // A time further in the future is from a server whose clock differs from ours, and then the end
  // of its tick is unknown.
  if (age < tick) return age > -tick ? tick - age : nanoseconds(0);
  return file_clock_now() - changed < changed.granularity() ? kernel_tick() : nanoseconds(0);
}

void wait_for_writes(const Descriptor& file, const FileIdentity& identity) {
  if (identity.size == 0 ||
      (identity.size <= limits::kBlockBytesMin &&
       identity.changed.seconds < std::time(nullptr) - kSmallWriteTimeMax.count()))
    return;
  for (nanoseconds left{}; (left = time_until_next_tick(identity.changed)).count() != 0;)
    std::this_thread::sleep_for(left);
  // SEEK_DATA takes the inode's lock, which a buffered write holds from start to end. (XFS takes it
  // in read(2) instead.) Past the end of the file it then fails, without moving the file offset.
  ::lseek(file.get(), std::numeric_limits<off_t>::max(), SEEK_DATA);
}

}  // namespace dragon
