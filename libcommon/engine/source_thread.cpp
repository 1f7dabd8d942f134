#include "engine/source_thread.h"

namespace dragon {

SourceThread::~SourceThread() {
  source_.cancel();
  const std::lock_guard lock(mutex_);
  stopping_ = true;
  changed_.notify_one();
}

void SourceThread::grant(size_t credits) {
  {
    const std::lock_guard lock(mutex_);
    credits_ += credits;
  }
  changed_.notify_one();
}

void SourceThread::run() {
  try {
    while (true) {
      std::unique_lock lock(mutex_);
      changed_.wait(lock, [&] { return credits_ != 0 || stopping_; });
      if (stopping_) return;
      --credits_;
      lock.unlock();
      std::optional<WorkBlock> block = source_.next();
      if (!block) return inbox_.post(event::InputEnded{});
      inbox_.post(event::Block{std::move(*block)});
    }
  } catch (...) {
    inbox_.post(event::InputEnded{std::current_exception()});
  }
}

}  // namespace dragon
