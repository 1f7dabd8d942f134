#include "net/loop.h"

#include <sys/eventfd.h>

#include <array>
#include <cerrno>
#include <csignal>
#include <future>
#include <utility>

#include "base/descriptor.h"
#include "base/error.h"
#include "base/thread.h"

namespace dragon::net {

void check(int status, const char* action) {
  if (status < 0) throw SystemError(action, -status);
}

Loop::Loop() {
  // The first uv_loop_init() calls abort() if it runs out of descriptors, so check for enough.
  for (std::array<Descriptor, kDescriptorsPerLoop> room; Descriptor & spare : room) {
    spare = Descriptor(::eventfd(0, EFD_CLOEXEC));
    if (!spare) throw SystemError("setting up the event loop", errno);
  }
  check(::uv_loop_init(&loop_), "setting up the event loop");
  loop_.data = wake_.data = this;
  const int status = ::uv_async_init(&loop_, &wake_, [](uv_async_t* handle) {
    call<Loop>(handle, [](Loop& loop) { loop.run_posted(); });
  });
  if (status < 0) ::uv_loop_close(&loop_);
  check(status, "setting up the event loop");
}

Loop::~Loop() {
  std::unique_lock lock(mutex_);
  is_closed_ = true;
  std::vector<Action> never_run = std::exchange(posted_, {});
  lock.unlock();
  never_run.clear();
  ::uv_close(reinterpret_cast<uv_handle_t*>(&wake_), nullptr);
  while (::uv_loop_close(&loop_) == UV_EBUSY) ::uv_run(&loop_, UV_RUN_NOWAIT);
}

void Loop::run() {
  // Writing to a closed connection must fail with EPIPE, not kill the process.
  sigset_t broken_pipe;
  ::sigemptyset(&broken_pipe);
  ::sigaddset(&broken_pipe, SIGPIPE);
  ::pthread_sigmask(SIG_BLOCK, &broken_pipe, nullptr);
  ::uv_run(&loop_, UV_RUN_DEFAULT);
  if (error_) std::rethrow_exception(std::exchange(error_, nullptr));
}

Seconds Loop::processor_lap() {
  if (!clock_) clock_.emplace();
  return clock_->lap();
}

void Loop::post(Action action) {
  const std::lock_guard lock(mutex_);
  if (is_closed_) return;
  posted_.push_back(std::move(action));
  // With the lock held, this cannot race with closing the handle.
  if (posted_.size() == 1) ::uv_async_send(&wake_);
}

void Loop::stop() {
  post([this] { ::uv_stop(&loop_); });
}

void Loop::run_posted() {
  std::unique_lock lock(mutex_);
  std::vector<Action> actions = std::exchange(posted_, {});
  lock.unlock();
  for (Action& action : actions)
    call<Loop>(&wake_, [&](Loop&) { std::exchange(action, nullptr)(); });
}

void Loop::fail(std::exception_ptr error) {
  if (!error_) error_ = std::move(error);
  ::uv_stop(&loop_);
}

void Timer::start(Clock::duration delay, Clock::duration interval) {
  const auto milliseconds = [](Clock::duration time) {
    return static_cast<u64>(
        std::chrono::ceil<std::chrono::milliseconds>(std::max(time, {})).count());
  };
  ::uv_update_time(handle_.get()->loop);
  ::uv_timer_start(
      handle_.get(),
      [](uv_timer_t* handle) { Loop::call<Timer>(handle, [](Timer& timer) { timer.action_(); }); },
      milliseconds(delay), milliseconds(interval));
}

SignalWatch::SignalWatch(Loop& loop, int signal, Loop::Action action)
    : action_(std::move(action)), handle_(loop, this, ::uv_signal_init) {
  const auto on_signal = [](uv_signal_t* handle, int /*signal*/) {
    Loop::call<SignalWatch>(handle, [](SignalWatch& watch) { watch.action_(); });
  };
  check(::uv_signal_start(handle_.get(), on_signal, signal), "watching for signals");
}

LoopThread::LoopThread(std::function<void(const std::string&)> on_error)
    : thread_(start_thread([this, on_error = std::move(on_error)](const std::stop_token& stopping) {
        do {
          try {
            return loop_.run();
          } catch (const std::exception& error) {
            on_error(error.what());
          }
        } while (!stopping.stop_requested());
      })) {}

void LoopThread::call(const Loop::Action& action) {
  const auto task = std::make_shared<std::packaged_task<void()>>(action);
  std::future<void> done = task->get_future();
  loop_.post([task] { (*task)(); });
  done.get();
}

}  // namespace dragon::net
