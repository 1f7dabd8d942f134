// Notices system calls on input storage that do not return, as on a hard NFS mount whose server is
// down. Like signal handling, this concerns the whole process, so its state is global.
#pragma once

#include <condition_variable>
#include <functional>
#include <string>
#include <thread>

#include "base/log.h"
#include "base/units.h"

namespace dragon {

// The thread that watches. main() owns it. Without one, a WatchedCall has no effect.
//
// A call that has waited for Timeouts::hung_storage is named on standard error. A call that times
// out has its handler run; if it has none, the process ends with `exit_code`.
class IoWatchdog {
 public:
  IoWatchdog(Log& log, int exit_code);
  IoWatchdog(const IoWatchdog&) = delete;
  IoWatchdog& operator=(const IoWatchdog&) = delete;
  ~IoWatchdog();

  // Any thread may call the rest.

  // For --io-timeout: a call times out once it has waited this long.
  static void set_timeout(Clock::duration timeout);
  // For --for: after this time, a call times out once it has waited for Timeouts::io_grace.
  static void set_deadline(Clock::time_point deadline);
  static bool may_time_out();
  // Whether a call that has been named, or has timed out, is still waiting.
  static bool is_storage_hung();

 private:
  void run();
  void inspect(Clock::duration passed);

  Log& log_;
  int exit_code_;
  std::mutex mutex_;
  std::condition_variable stopped_;
  bool is_stopped_ = false;
  std::jthread thread_;
};

// While this exists, its thread is making system calls on `path`. A nested one has no effect.
class WatchedCall {
 public:
  using Handler = std::function<void()>;

  // `device` is only compared: of the calls that hang on one device together, only one is named.
  // The watchdog's thread calls `on_timeout`, and the destructor waits for it to return. So the
  // destructor must not run under a lock that the handler takes.
  explicit WatchedCall(const std::string& path, const void* device = nullptr,
                       const Handler* on_timeout = nullptr);
  WatchedCall(const WatchedCall&) = delete;
  WatchedCall& operator=(const WatchedCall&) = delete;
  ~WatchedCall();

  // Starts the wait of this thread's call afresh, since the storage has answered.
  static void note_progress();

 private:
  friend class IoWatchdog;

  const std::string& path_;
  const void* device_;
  const Handler* on_timeout_;
  // Only the watchdog's thread uses these.
  u64 progress_seen_ = 0;
  Clock::duration waited_{};
  bool is_hung_ = false;
  bool has_timed_out_ = false;
};

}  // namespace dragon
