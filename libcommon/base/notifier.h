// Wakes one thread that waits for news from several places. Notifications are not counted.
#pragma once

#include <condition_variable>
#include <mutex>

namespace dragon {

class Notifier {
 public:
  void notify() {
    {
      const std::lock_guard lock(mutex_);
      has_news_ = true;
    }
    notified_.notify_one();
  }

  // Returns at once if there has been a notification since the last wait.
  void wait() {
    std::unique_lock lock(mutex_);
    notified_.wait(lock, [&] { return has_news_; });
    has_news_ = false;
  }

 private:
  std::mutex mutex_;
  std::condition_variable notified_;
  bool has_news_ = false;
};

}  // namespace dragon
