// Limits the number of concurrent readers of one storage device. Any thread may use it.
//
// With a limit, a reader holds a read slot for a whole task, and slots are granted in task order,
// so a spinning disk is read sequentially. Once a reader releases its slot without having missed
// the page cache, the limit is lifted until the next miss.
#pragma once

#include <atomic>
#include <condition_variable>
#include <mutex>
#include <set>
#include <string>

#include "kernels/word.h"

namespace dragon {

// Whether sysfs, mounted at `sysfs`, says that `device` is or is backed by a spinning disk.
bool is_rotational(u64 device, const std::string& sysfs = "/sys");

class Disk {
 public:
  // `readers_max` is 0 for no limit.
  Disk(bool rotational, unsigned readers_max)
      : rotational_(rotational), readers_max_(readers_max) {}

  bool rotational() const { return rotational_; }
  unsigned readers_max() const { return readers_max_; }
  bool limits_readers() const { return readers_max_ != 0 && cold_; }

  void note_cache_miss() { cold_ = true; }
  // Waits for a free read slot and for every waiting reader of a lower `order`.
  void enter(u64 order);
  void leave(bool missed_cache);

 private:
  bool rotational_;
  unsigned readers_max_;
  std::atomic<bool> cold_ = true;
  std::mutex mutex_;
  std::condition_variable changed_;
  std::multiset<u64> waiting_;
  unsigned readers_ = 0;
};

}  // namespace dragon
