// SIGUSR1 asks a tool for a line of progress, as it does dd. The signal is blocked and polled for,
// so it interrupts no system call, and a tool that shows no progress ignores it.
#pragma once

#include <csignal>
#include <ctime>

namespace dragon {

inline sigset_t progress_signal() {
  sigset_t signals;
  ::sigemptyset(&signals);
  ::sigaddset(&signals, SIGUSR1);
  return signals;
}

// Call before any thread starts.
inline void block_progress_signal() {
  const sigset_t signals = progress_signal();
  ::pthread_sigmask(SIG_BLOCK, &signals, nullptr);
}

// Whether it has come since the last call.
inline bool take_progress_signal() {
  const sigset_t signals = progress_signal();
  const timespec no_wait{};
  return ::sigtimedwait(&signals, nullptr, &no_wait) == SIGUSR1;
}

}  // namespace dragon
