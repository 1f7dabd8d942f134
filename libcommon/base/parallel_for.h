// Spreads a loop over threads that are started when they are first needed, and then kept. Belongs
// to one thread, which only waits while they work.
#pragma once

#include <condition_variable>
#include <functional>
#include <mutex>
#include <thread>
#include <vector>

namespace dragon {

class ParallelFor {
 public:
  // `name` is for the threads.
  ParallelFor(unsigned threads, const char* name) : threads_wanted_(threads), name_(name) {}
  ParallelFor(const ParallelFor&) = delete;
  ParallelFor& operator=(const ParallelFor&) = delete;
  ~ParallelFor();

  // Calls `body` with each number below `count`, starting the calls in order, and returns when all
  // have. If any throws, so does this. With fewer than two threads, the caller runs the loop
  // itself.
  void run(size_t count, const std::function<void(size_t)>& body);

 private:
  void work();

  unsigned threads_wanted_;
  const char* name_;
  std::mutex mutex_;
  std::condition_variable began_;
  std::condition_variable ended_;
  const std::function<void(size_t)>* body_ = nullptr;
  size_t count_ = 0;
  size_t unstarted_ = 0;
  size_t unfinished_ = 0;
  std::exception_ptr error_;
  bool is_stopping_ = false;
  std::vector<std::jthread> threads_;
};

}  // namespace dragon
