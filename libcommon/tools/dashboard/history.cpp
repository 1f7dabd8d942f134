#include "tools/dashboard/history.h"

#include <cmath>

namespace dragon::dashboard {

void History::add(Step step, const Reading& reading) {
  while (!points_.empty() && points_.front().step + kSteps <= step) points_.pop_front();
  if (points_.empty() || points_.back().step != step) points_.push_back({step, {}, 0});
  Point& point = points_.back();
  ++point.count;
  for (const auto member : {&Reading::bytes_per_second, &Reading::queued, &Reading::memory_bytes})
    point.mean.*member += (reading.*member - point.mean.*member) / point.count;
  point.mean.celsius = std::max(point.mean.celsius, reading.celsius);
}

Json History::since(Step first) const {
  std::vector<Json> points;
  for (const auto& [step, mean, count] : points_) {
    if (step < first) continue;
    points.emplace_back(std::vector<Json>{step, std::llround(mean.bytes_per_second),
                                          std::round(10 * mean.queued) / 10,
                                          std::llround(mean.memory_bytes), mean.celsius});
  }
  return points;
}

}  // namespace dragon::dashboard
