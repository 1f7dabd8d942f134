// A libuv event loop, and owners for its handles. A loop and everything made on it belong to the
// thread that runs it; other threads reach it through post().
#pragma once

#include <uv.h>

#include <exception>
#include <functional>
#include <memory>
#include <mutex>
#include <thread>
#include <vector>

#include "base/machine.h"

namespace dragon::net {

// The most descriptors that libuv opens for an event loop.
constexpr size_t kDescriptorsPerLoop = 7;

// Throws SystemError for a libuv status that is an error.
void check(int status, const char* action);

class Loop {
 public:
  using Action = std::function<void()>;

  Loop();
  Loop(const Loop&) = delete;
  Loop& operator=(const Loop&) = delete;
  // Every handle's owner must be destroyed first.
  ~Loop();

  uv_loop_t* get() { return &loop_; }

  // Until stop(). Throws whatever a callback has thrown.
  void run();

  // The CPU time that the loop's thread has used since the last call by any caller.
  Seconds processor_lap();

  // These two are for any thread. Actions run in order, and never inside another callback.
  void post(Action action);
  void stop();

  // Destroys an object later, since one of its own callbacks may be running now.
  template <class Object>
  void dispose(std::unique_ptr<Object> object) {
    if (object) post([owned = std::shared_ptr<Object>(std::move(object))] {});
  }

  // For callbacks, since no exception may pass through libuv. `Owner` is in the handle's data.
  template <class Owner, class UvHandle, class Callback>
  static void call(UvHandle* handle, Callback callback) noexcept {
    if (handle->data == nullptr) return;
    try {
      callback(*static_cast<Owner*>(handle->data));
    } catch (...) {
      static_cast<Loop*>(handle->loop->data)->fail(std::current_exception());
    }
  }

 private:
  void run_posted();
  void fail(std::exception_ptr error);

  uv_loop_t loop_{};
  uv_async_t wake_{};
  std::mutex mutex_;
  std::vector<Action> posted_;
  bool is_closed_ = false;
  std::exception_ptr error_;
  std::optional<ProcessorClock> clock_;
};

// Owns a libuv handle, whose memory must live until uv_close() completes. No callback reaches the
// owner after this is destroyed.
template <class UvHandle>
class Handle {
 public:
  template <class Init, class... Arguments>
  Handle(Loop& loop, void* owner, Init init, Arguments... arguments) {
    auto handle = std::make_unique<UvHandle>();
    check(init(loop.get(), handle.get(), arguments...), "setting up the event loop");
    handle_.reset(handle.release());
    as<uv_handle_t>()->data = owner;
  }

  UvHandle* get() const { return handle_.get(); }
  template <class Base>
  Base* as() const {
    return reinterpret_cast<Base*>(get());
  }

 private:
  struct Close {
    void operator()(UvHandle* handle) const {
      auto* const base = reinterpret_cast<uv_handle_t*>(handle);
      base->data = nullptr;
      ::uv_close(base, [](uv_handle_t* closed) {
        std::default_delete<UvHandle>()(reinterpret_cast<UvHandle*>(closed));
      });
    }
  };

  std::unique_ptr<UvHandle, Close> handle_;
};

class Timer {
 public:
  Timer(Loop& loop, Loop::Action action)
      : action_(std::move(action)), handle_(loop, this, ::uv_timer_init) {}
  Timer(const Timer&) = delete;
  Timer& operator=(const Timer&) = delete;
  ~Timer() = default;

  void once(Clock::duration delay) { start(delay, {}); }
  void every(Clock::duration interval) { start(interval, interval); }
  void stop() { ::uv_timer_stop(handle_.get()); }

 private:
  void start(Clock::duration delay, Clock::duration interval);

  Loop::Action action_;
  Handle<uv_timer_t> handle_;
};

class SignalWatch {
 public:
  SignalWatch(Loop& loop, int signal, Loop::Action action);
  SignalWatch(const SignalWatch&) = delete;
  SignalWatch& operator=(const SignalWatch&) = delete;
  ~SignalWatch() = default;

 private:
  Loop::Action action_;
  Handle<uv_signal_t> handle_;
};

// A loop on a thread of its own.
class LoopThread {
 public:
  // If a callback throws, `on_error` is called on that thread, and the loop goes on.
  explicit LoopThread(std::function<void(const std::string&)> on_error);
  LoopThread(const LoopThread&) = delete;
  LoopThread& operator=(const LoopThread&) = delete;
  ~LoopThread() {
    thread_.request_stop();
    loop_.stop();
  }

  Loop& loop() { return loop_; }
  // Runs `action` on the loop's thread, and waits for it.
  void call(const Loop::Action& action);

 private:
  Loop loop_;
  std::jthread thread_;
};

}  // namespace dragon::net
