// A message queue with many sending threads and one receiver. post() never blocks: the queue is
// bounded because each sender stays within a window that the receiver grants.
#pragma once

#include <atomic>
#include <condition_variable>
#include <mutex>
#include <utility>
#include <vector>

#include "base/units.h"

namespace dragon {

template <class Message>
class Mailbox {
 public:
  void post(Message message) {
    {
      const std::lock_guard lock(mutex_);
      messages_.push_back(std::move(message));
    }
    posted_.notify_one();
  }

  // Everything posted so far, in order; empty if the deadline or close() comes first.
  std::vector<Message> take_all(Clock::time_point deadline) {
    std::unique_lock lock(mutex_);
    posted_.wait_until(lock, deadline, [&] { return is_closed_ || !messages_.empty(); });
    return std::exchange(messages_, {});
  }

  // Tells the receiver to stop.
  void close() {
    const std::lock_guard lock(mutex_);
    is_closed_ = true;
    posted_.notify_one();
  }
  bool is_closed() const { return is_closed_; }

 private:
  std::mutex mutex_;
  std::condition_variable posted_;
  std::vector<Message> messages_;
  std::atomic<bool> is_closed_ = false;
};

}  // namespace dragon
