// Starting threads. A failure throws a SystemError that says what was being done.
#pragma once

#include <pthread.h>

#include <atomic>
#include <future>
#include <thread>

#include "base/error.h"

namespace dragon {

inline SystemError thread_failure(const std::system_error& error) {
  return {"starting a thread", error.code().value(), "see ulimit -u and -v, or use a smaller -j"};
}

template <class Work>
std::jthread start_thread(Work work) try {
  return std::jthread(std::move(work));
} catch (const std::system_error& error) {
  throw thread_failure(error);
}

// For work that has a result, or may throw.
template <class Work>
auto start_async(Work work) try {
  return std::async(std::launch::async, std::move(work));
} catch (const std::system_error& error) {
  throw thread_failure(error);
}

// For `top -H`, perf and debuggers. At most 15 bytes. The threads that this one starts inherit it.
inline void name_this_thread(const char* name) { ::pthread_setname_np(::pthread_self(), name); }

// Once this is set, the process must end without running destructors or exit handlers.
inline std::atomic<bool> has_abandoned_threads = false;

// For a thread that is stuck and cannot be joined.
inline void abandon_thread(std::jthread& thread) {
  has_abandoned_threads = true;
  thread.detach();
}

}  // namespace dragon
