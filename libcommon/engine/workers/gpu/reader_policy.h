// Chooses how many threads read for a GPU: enough to keep the bus busy, and no more, since each has
// staging buffers that should stay in the CPU's cache. The caller supplies the measurements.
#pragma once

#include <algorithm>

#include "base/units.h"

namespace dragon::gpu {

class ReaderPolicy {
 public:
  ReaderPolicy(unsigned readers_max, bool is_fixed)
      : readers_max_(readers_max),
        readers_(is_fixed ? readers_max : std::min(readers_max, kReadersAtFirst)),
        is_fixed_(is_fixed) {}

  unsigned readers() const { return readers_; }

  // A reader has finished a task. It spent `reading` filling its buffers, and `waiting` for them to
  // be uploaded. `is_reader_wanted` says that a task waits only because every reader is busy.
  void record(Seconds reading, Seconds waiting, bool is_reader_wanted) {
    reading_ += reading;
    waiting_ += waiting;
    was_reader_wanted_ |= is_reader_wanted;
    if (is_fixed_ || ++tasks_ < kTasksPerReader * readers_) return;
    const Seconds total = reading_ + waiting_;
    if (waiting_ > kWaitingShareMax * total && readers_ > 1) {
      --readers_;
    } else if (waiting_ < kWaitingShareMin * total && was_reader_wanted_) {
      readers_ = std::min(readers_max_, readers_ + divide_up(readers_, 4U));
    }
    reading_ = waiting_ = {};
    was_reader_wanted_ = false;
    tasks_ = 0;
  }

 private:
  // One thread fills pinned memory at 7 GB/s or more, and PCIe 5 moves 56 GB/s.
  static constexpr unsigned kReadersAtFirst = 8;
  // The length of one measurement.
  static constexpr unsigned kTasksPerReader = 4;
  // Readers that hardly wait are the limit. Those that wait for much of the time are too many.
  static constexpr double kWaitingShareMin = 0.15;
  static constexpr double kWaitingShareMax = 0.5;

  unsigned readers_max_;
  unsigned readers_;
  bool is_fixed_;
  unsigned tasks_ = 0;
  Seconds reading_{};
  Seconds waiting_{};
  bool was_reader_wanted_ = false;
};

}  // namespace dragon::gpu
