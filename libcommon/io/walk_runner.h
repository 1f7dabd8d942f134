// Runs a walk's calls: on many threads once they wait for the storage, and otherwise on the walk's
// own thread, or on a few if it could not keep up alone. Belongs to the walk's thread, except for
// cancel().
#pragma once

#include "io/io_threads.h"
#include "io/walk_calls.h"

namespace dragon::walk {

struct PendingCall {
  Call call;
  // The same for calls in one directory. Some file systems answer those one at a time.
  size_t directory_hash = 0;
  bool is_started = false;
  std::atomic<bool> is_done = false;  // The next two are valid once this is set.
  std::vector<Result> results{};
  std::exception_ptr error{};
};

class Runner {
 public:
  Runner(const Root& root, WalkSettings settings);

  const Caller& caller() const;

  // Whether one of the recent calls had to wait for the storage.
  bool is_storage_slow() const;
  // If this is false, start() runs the call before it returns.
  bool uses_threads() const {
    return is_storage_slow() || IoWatchdog::may_time_out() || cached_threads() > 1;
  }
  // How many threads the walk should keep busy while the storage is fast.
  size_t cached_threads() const;
  // How many files a call should be about.
  size_t batch_size() const;
  // How many more calls may be started now.
  size_t free_threads() const;

  void start(const std::shared_ptr<PendingCall>& pending, Pass pass);
  // Waits until a call has ended since the last wait. Throws Cancellation::Cancelled.
  void wait();
  void cancel();

 private:
  struct Shared;

  std::shared_ptr<Shared> shared_;
  Opener opener_;
  size_t threads_max_;
  u64 calls_started_ = 0;
  IoThreads threads_;
};

}  // namespace dragon::walk
