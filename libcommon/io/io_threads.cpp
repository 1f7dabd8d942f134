#include "io/io_threads.h"

#include <sys/resource.h>

#include <algorithm>
#include <condition_variable>
#include <deque>

#include "base/io_watchdog.h"
#include "base/thread.h"
#include "base/timeouts.h"

namespace dragon {

size_t affordable_io_threads(size_t descriptors) {
  // A thread needs up to two directories, one more while it descends, and a file.
  constexpr size_t kDescriptorsPerThread = 4;
  // Its stack and its malloc() arena take 72M of address space, and most is to be left for others.
  constexpr u64 kAddressBytesPerThread = 512 * kMiB;
  rlimit addresses{RLIM_INFINITY, RLIM_INFINITY};
  ::getrlimit(RLIMIT_AS, &addresses);
  return std::max<size_t>(1, std::min<u64>(descriptors / kDescriptorsPerThread,
                                           addresses.rlim_cur / kAddressBytesPerThread));
}

struct IoThreads::State {
  explicit State(Root directory) : root(std::move(directory)) {}

  void work_until_stopped() {
    name_this_thread("io");
    Opener opener(root);
    std::unique_lock lock(mutex);
    while (true) {
      const auto has_news = [&] { return is_stopped || !waiting.empty(); };
      if (!work_added.wait_for(lock, kTick, has_news)) {
        // An idle thread should not keep a file system from being unmounted.
        lock.unlock();
        opener.forget_directory();
        lock.lock();
        work_added.wait(lock, has_news);
      }
      if (is_stopped) return;
      Work work = std::move(waiting.front());
      waiting.pop_front();
      ++busy;
      lock.unlock();
      std::exchange(work, {})(opener);
      lock.lock();
      if (--busy == 0) all_idle.notify_one();
    }
  }

  const Root root;
  std::mutex mutex;
  std::condition_variable work_added;
  std::condition_variable all_idle;
  std::deque<Work> waiting;
  std::vector<std::jthread> threads;
  size_t busy = 0;
  bool is_stopped = false;
};

IoThreads::IoThreads(const Root& root) : state_(std::make_shared<State>(root)) {}

IoThreads::~IoThreads() {
  std::unique_lock lock(state_->mutex);
  state_->is_stopped = true;
  state_->work_added.notify_all();
  const std::deque<Work> dropped = std::move(state_->waiting);
  std::vector<std::jthread> threads = std::move(state_->threads);
  const bool is_idle = state_->all_idle.wait_for(
      lock, IoWatchdog::is_storage_hung() ? Clock::duration(kTick) : timeouts().io_grace,
      [&] { return state_->busy == 0; });
  lock.unlock();
  if (!is_idle) std::ranges::for_each(threads, abandon_thread);
}

void IoThreads::run(Work work) {
  std::unique_lock lock(state_->mutex);
  try {
    if (state_->busy + state_->waiting.size() >= state_->threads.size())
      state_->threads.push_back(start_thread([state = state_] { state->work_until_stopped(); }));
  } catch (const SystemError&) {
    if (state_->threads.empty()) throw;
  }
  state_->waiting.push_back(std::move(work));
  lock.unlock();
  state_->work_added.notify_one();
}

}  // namespace dragon
