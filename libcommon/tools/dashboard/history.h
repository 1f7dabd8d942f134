// Ten minutes of readings of a server, a device or the whole cluster, for the page's charts.
#pragma once

#include <deque>

#include "formats/json.h"

namespace dragon::dashboard {

struct Reading {
  double bytes_per_second = 0;
  double queued = 0;
  double memory_bytes = 0;
  std::optional<double> celsius{};
};

class History {
 public:
  // Time is counted in steps of five seconds. A step keeps the highest temperature of its readings,
  // and the mean of their other values.
  using Step = u64;
  static constexpr std::chrono::seconds kStepTime{5};
  static constexpr Step kSteps = 120;

  // `step` never goes back. Steps without a reading are gaps in the charts.
  void add(Step step, const Reading& reading);
  // The steps from `first` on, each as [step, bytes a second, queued, memory, temperature].
  Json since(Step first) const;

 private:
  struct Point {
    Step step;
    Reading mean;
    unsigned count;
  };

  std::deque<Point> points_;
};

}  // namespace dragon::dashboard
