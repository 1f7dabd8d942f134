#include "base/io_watchdog.h"

#include <fmt/core.h>

#include <algorithm>
#include <csignal>
#include <list>
#include <set>

#include "base/signal_cleanup.h"
#include "base/thread.h"
#include "base/timeouts.h"

namespace dragon {
namespace {

// What one thread is doing.
struct ThreadSlot {
  std::mutex mutex;  // Keeps `call` alive while the watchdog looks at it.
  std::atomic<WatchedCall*> call = nullptr;
  std::atomic<u64> progress = 0;
};

struct WatchedThreads {
  std::mutex mutex;
  std::list<ThreadSlot> slots;
  std::atomic<Clock::duration> timeout = Clock::duration::max();
  std::atomic<Clock::time_point> deadline = Clock::time_point::max();
  std::atomic<bool> has_hung_call = false;
};

WatchedThreads& watched_threads() {
  static WatchedThreads threads;
  return threads;
}

class SlotRegistration {
 public:
  SlotRegistration() {
    const std::lock_guard lock(threads_.mutex);
    slot_ = threads_.slots.emplace(threads_.slots.end());
  }
  SlotRegistration(const SlotRegistration&) = delete;
  SlotRegistration& operator=(const SlotRegistration&) = delete;
  ~SlotRegistration() {
    const std::lock_guard lock(threads_.mutex);
    threads_.slots.erase(slot_);
  }

  ThreadSlot& slot() const { return *slot_; }

 private:
  WatchedThreads& threads_ = watched_threads();
  std::list<ThreadSlot>::iterator slot_;
};

ThreadSlot& own_slot() {
  thread_local const SlotRegistration registration;
  return registration.slot();
}

// The kernel gives a signal such as SIGTERM to one thread, and does not choose again if that thread
// then stays in a system call. A thread that changes its signal mask takes any that are pending.
void take_pending_signals() {
  sigset_t all;
  sigset_t before;
  ::sigfillset(&all);
  ::pthread_sigmask(SIG_BLOCK, &all, &before);
  ::pthread_sigmask(SIG_SETMASK, &before, nullptr);
}

}  // namespace

IoWatchdog::IoWatchdog(Log& log, int exit_code)
    : log_(log), exit_code_(exit_code), thread_(start_thread([this] { run(); })) {}

IoWatchdog::~IoWatchdog() {
  const std::lock_guard lock(mutex_);
  is_stopped_ = true;
  stopped_.notify_one();
}

void IoWatchdog::set_timeout(Clock::duration timeout) { watched_threads().timeout = timeout; }

void IoWatchdog::set_deadline(Clock::time_point deadline) { watched_threads().deadline = deadline; }

bool IoWatchdog::may_time_out() {
  return watched_threads().timeout.load() != Clock::duration::max() ||
         watched_threads().deadline.load() != Clock::time_point::max();
}

bool IoWatchdog::is_storage_hung() { return watched_threads().has_hung_call; }

void IoWatchdog::run() {
  std::unique_lock lock(mutex_);
  for (Clock::time_point last = Clock::now();
       !stopped_.wait_for(lock, kTick, [&] { return is_stopped_; });) {
    // Time during which the process was stopped, as by Ctrl-Z, is not the storage's fault.
    const Clock::time_point now = Clock::now();
    inspect(std::min<Clock::duration>(now - std::exchange(last, now), 2 * kTick));
  }
}

void IoWatchdog::inspect(Clock::duration passed) {
  WatchedThreads& threads = watched_threads();
  const Clock::duration timeout = Clock::now() < threads.deadline.load()
                                      ? threads.timeout.load()
                                      : std::min(threads.timeout.load(), timeouts().io_grace);
  std::set<const void*> hung_devices;
  std::set<const void*> named_devices;
  std::vector<std::pair<const void*, std::string>> newly_hung;
  bool is_any_waiting = false;

  std::unique_lock lock(threads.mutex);
  for (ThreadSlot& slot : threads.slots) {
    const std::lock_guard keep_alive(slot.mutex);
    WatchedCall* const call = slot.call.load(std::memory_order_acquire);
    if (call == nullptr) continue;
    const u64 progress = slot.progress.load(std::memory_order_relaxed);
    const bool is_waiting = std::exchange(call->progress_seen_, progress) == progress;
    call->waited_ = is_waiting ? call->waited_ + passed : Clock::duration();
    call->is_hung_ &= is_waiting;
    is_any_waiting |= is_waiting;

    if (call->is_hung_) {
      named_devices.insert(call->device_);
    } else if (call->waited_ >= timeouts().hung_storage && !call->has_timed_out_) {
      call->is_hung_ = true;
      newly_hung.emplace_back(call->device_, call->path_);
    }
    if (call->waited_ >= timeout && !std::exchange(call->has_timed_out_, true)) {
      if (call->on_timeout_ == nullptr) {
        log_.message(call->path_, "the storage does not answer, so the output is incomplete",
                     Log::Level::error);
        exit_without_waiting(exit_code_);
      }
      (*call->on_timeout_)();
    }
    if (call->is_hung_ || call->has_timed_out_) hung_devices.insert(call->device_);
  }
  lock.unlock();

  threads.has_hung_call = !hung_devices.empty();
  if (is_any_waiting) take_pending_signals();
  for (const auto& [device, path] : newly_hung) {
    if (!named_devices.insert(device).second) continue;
    log_.message(path, fmt::format("the storage has not answered for {:g} s; still waiting",
                                   Seconds(timeouts().hung_storage).count()));
  }
}

WatchedCall::WatchedCall(const std::string& path, const void* device, const Handler* on_timeout)
    : path_(path), device_(device), on_timeout_(on_timeout) {
  note_progress();
  ThreadSlot& slot = own_slot();
  if (slot.call.load(std::memory_order_relaxed) == nullptr)
    slot.call.store(this, std::memory_order_release);
}

WatchedCall::~WatchedCall() {
  ThreadSlot& slot = own_slot();
  if (slot.call.load(std::memory_order_relaxed) != this) return;
  const std::lock_guard lock(slot.mutex);
  slot.call.store(nullptr, std::memory_order_relaxed);
}

void WatchedCall::note_progress() {
  // Only this thread writes it, so no atomic increment is needed.
  std::atomic<u64>& progress = own_slot().progress;
  progress.store(progress.load(std::memory_order_relaxed) + 1, std::memory_order_relaxed);
}

}  // namespace dragon
