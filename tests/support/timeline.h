// A fake clock, with actions scheduled on it.
#pragma once

#include <functional>
#include <map>

#include "base/units.h"

namespace dragon::test {

class Timeline {
 public:
  Clock::time_point now() const { return now_; }

  void at(Clock::time_point time, std::function<void()> action) {
    actions_.emplace(std::max(time, now_), std::move(action));
  }
  void after(Seconds delay, std::function<void()> action) {
    at(now_ + ticks(delay), std::move(action));
  }

  // Moves on to the next action and does it, or to `limit` if that comes first.
  void step(Clock::time_point limit) {
    if (actions_.empty() || actions_.begin()->first > limit) {
      now_ = std::max(now_, limit);
      return;
    }
    const auto next = actions_.extract(actions_.begin());
    now_ = next.key();
    next.mapped()();
  }

 private:
  Clock::time_point now_;
  std::multimap<Clock::time_point, std::function<void()>> actions_;
};

}  // namespace dragon::test
