// The loads of one device that have not begun, and which of them is next. No I/O or clock.
//
// Normally that is input order. Where seeks are slow, the loads are taken a window at a time: the
// files are located in the order of their inodes, and then read in the order of their first blocks.
#pragma once

#include <deque>

#include "engine/load/load_state.h"

namespace dragon {

class ReadOrder {
 public:
  explicit ReadOrder(bool has_slow_seeks) : has_slow_seeks_(has_slow_seeks) {}

  void add(LoadPtr load, Clock::time_point now);
  // For a load that begins or ends.
  void remove(const LoadState& load);
  // The job sends no more loads until some have ended. If it has any here, they wait no longer.
  void stop_gathering(std::optional<JobId> job);

  // Null if there is none, or if the next window is still being gathered or located.
  LoadPtr next(Clock::time_point now);
  // The next files to locate, if any. Each must then get its `disk_position`, through located().
  std::vector<LoadPtr> take_unlocated();
  void located(const std::vector<LoadPtr>& loads, const std::vector<u64>& positions);
  // When next() may have something even if nothing else happens.
  Clock::time_point next_wakeup() const;

  // In input order.
  const std::map<LoadId, LoadPtr>& all() const { return waiting_; }

 private:
  void open_window();

  bool has_slow_seeks_;
  std::map<LoadId, LoadPtr> waiting_;
  u64 waiting_bytes_ = 0;
  Clock::time_point gathering_end_;

  std::deque<LoadPtr> window_;  // It may hold loads that have since been removed.
  size_t handed_out_ = 0;       // By take_unlocated(), from the front of the window.
  size_t unlocated_ = 0;
};

}  // namespace dragon
