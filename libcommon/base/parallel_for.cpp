#include "base/parallel_for.h"

#include <utility>

#include "base/thread.h"

namespace dragon {

ParallelFor::~ParallelFor() {
  const std::lock_guard lock(mutex_);
  is_stopping_ = true;
  began_.notify_all();
}

void ParallelFor::run(size_t count, const std::function<void(size_t)>& body) {
  try {
    while (threads_wanted_ > 1 && threads_.size() < threads_wanted_)
      threads_.push_back(start_thread([this] { work(); }));
  } catch (const SystemError&) {
    threads_wanted_ = 0;  // It makes do with those that it has.
  }
  if (threads_.empty()) {
    for (size_t i = 0; i < count; ++i) body(i);
    return;
  }
  std::unique_lock lock(mutex_);
  body_ = &body;
  count_ = unstarted_ = unfinished_ = count;
  began_.notify_all();
  ended_.wait(lock, [&] { return unfinished_ == 0; });
  if (error_) std::rethrow_exception(std::exchange(error_, {}));
}

void ParallelFor::work() {
  name_this_thread(name_);
  for (std::unique_lock lock(mutex_);;) {
    began_.wait(lock, [&] { return is_stopping_ || unstarted_ != 0; });
    if (is_stopping_) return;
    const size_t index = count_ - unstarted_--;
    lock.unlock();
    std::exception_ptr error;
    try {
      (*body_)(index);
    } catch (...) {
      error = std::current_exception();
    }
    lock.lock();
    if (error) error_ = error;
    if (--unfinished_ == 0) ended_.notify_one();
  }
}

}  // namespace dragon
