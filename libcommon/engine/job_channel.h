// The channel from the engine's thread to a job's two threads: deliveries and status for the sink,
// and flow control for the producer. The Coordinator's memory budgets bound its size.
#pragma once

#include <condition_variable>
#include <exception>
#include <mutex>

#include "base/notifier.h"
#include "engine/messages.h"
#include "engine/status.h"

namespace dragon {

class JobChannel {
 public:
  struct Contents {
    std::vector<Delivery> deliveries;
    std::optional<JobStatus> status;  // Only the latest is kept.
    std::exception_ptr error;         // The engine has failed, after those deliveries.
  };

  // It notifies `sink` of new contents.
  explicit JobChannel(Notifier& sink) : sink_(sink) {}

  template <class Change>
  void put(Change change) {
    {
      const std::lock_guard lock(mutex_);
      change(contents_);
    }
    sink_.notify();
  }

  Contents take(bool with_deliveries) {
    const std::lock_guard lock(mutex_);
    return {with_deliveries ? std::exchange(contents_.deliveries, {}) : std::vector<Delivery>(),
            std::exchange(contents_.status, {}), contents_.error};
  }

  void allow_batches(u64 count) {
    std::unique_lock lock(mutex_);
    const bool is_more = count > std::exchange(batches_allowed_, count);
    lock.unlock();
    if (is_more) allowed_.notify_one();
  }

  // As the next, but returns false only if the timeout comes first.
  bool wait_for_allowance(u64 count, Clock::duration timeout) {
    std::unique_lock lock(mutex_);
    const auto may_go_on = [&] { return is_cancelled_ || batches_allowed_ > count; };
    return timeout.count() == 0 ? may_go_on() : allowed_.wait_for(lock, timeout, may_go_on);
  }

  // Waits until more than `count` batches are allowed. False if the input is cancelled first.
  bool wait_for_allowance(u64 count) {
    std::unique_lock lock(mutex_);
    allowed_.wait(lock, [&] { return is_cancelled_ || batches_allowed_ > count; });
    return !is_cancelled_;
  }

  void cancel_input() {
    const std::lock_guard lock(mutex_);
    is_cancelled_ = true;
    allowed_.notify_one();
  }

 private:
  Notifier& sink_;
  std::mutex mutex_;
  std::condition_variable allowed_;
  Contents contents_;
  u64 batches_allowed_ = 1;
  bool is_cancelled_ = false;
};

}  // namespace dragon
