// A SpillQueue between one thread that pushes and one that pops.
#pragma once

#include <condition_variable>
#include <mutex>

#include "io/spill_codec.h"

namespace dragon::diff {

template <class T>
class BlockingQueue {
 public:
  explicit BlockingQueue(size_t memory_bytes) : items_(memory_bytes) {}

  // `bytes` is as in SpillQueue. Returns false if the queue is now full: both its memory and its
  // share of $TMPDIR are used up.
  bool push(T item, size_t bytes) {
    const std::lock_guard lock(mutex_);
    if (items_.empty()) changed_.notify_all();
    items_.push(std::move(item), bytes);
    return !items_.is_full();
  }

  // Returns once the queue is not full, or is closed.
  void wait_for_room() {
    std::unique_lock lock(mutex_);
    changed_.wait(lock, [&] { return is_closed_ || !items_.is_full(); });
  }

  // After the items that are there, pop() throws `error`, or else returns nullopt. Any thread may
  // call it, and only the first call counts.
  void close(std::exception_ptr error = nullptr) {
    const std::lock_guard lock(mutex_);
    if (!std::exchange(is_closed_, true)) error_ = std::move(error);
    changed_.notify_all();
  }

  // Returns whether pop() would return at once.
  bool wait_for_item(Clock::duration timeout) {
    std::unique_lock lock(mutex_);
    const auto is_ready = [&] { return is_closed_ || !items_.empty(); };
    return timeout.count() == 0 ? is_ready() : changed_.wait_for(lock, timeout, is_ready);
  }

  std::optional<T> pop() {
    std::unique_lock lock(mutex_);
    changed_.wait(lock, [&] { return is_closed_ || !items_.empty(); });
    if (items_.empty() && error_) std::rethrow_exception(error_);
    if (items_.empty()) return {};
    if (items_.is_full()) changed_.notify_all();
    return items_.pop();
  }

 private:
  std::mutex mutex_;
  std::condition_variable changed_;
  SpillQueue<T> items_;
  bool is_closed_ = false;
  std::exception_ptr error_;
};

}  // namespace dragon::diff
