#include "base/signal_cleanup.h"

#include <fcntl.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <cerrno>
#include <climits>
#include <csignal>
#include <cstdlib>
#include <cstring>

namespace dragon {
namespace {

struct PendingRemoval {
  std::atomic<int> directory = -1;
  std::array<char, NAME_MAX + 1> name{};
};

// Global, so that signal handlers can reach them. No tool has more than 8 outputs.
std::array<PendingRemoval, 8> pending_removals;
std::atomic<const char*> terminal_reset = nullptr;
std::atomic<int> terminal = STDERR_FILENO;

void reset_terminal() {
  if (const char* const text = terminal_reset.exchange(nullptr)) {
    [[maybe_unused]] const ssize_t written = ::write(terminal, text, std::strlen(text));
  }
}

// SIGTSTP is blocked in its handler, so the process stops at pthread_sigmask(), not at raise().
void on_stop_signal(int signal) {
  const int error = errno;
  reset_terminal();
  static_cast<void>(std::signal(signal, SIG_DFL));
  static_cast<void>(std::raise(signal));
  sigset_t only_this_signal;
  ::sigemptyset(&only_this_signal);
  ::sigaddset(&only_this_signal, signal);
  ::pthread_sigmask(SIG_UNBLOCK, &only_this_signal, nullptr);
  static_cast<void>(std::signal(signal, on_stop_signal));
  errno = error;
}

void handle_unless_ignored(int signal, void (*handler)(int)) {
  if (std::signal(signal, handler) == SIG_IGN) static_cast<void>(std::signal(signal, SIG_IGN));
}

void clean_up() {
  for (const PendingRemoval& file : pending_removals) {
    if (const int directory = file.directory; directory >= 0)
      ::unlinkat(directory, file.name.data(), 0);
  }
  reset_terminal();
}

void on_fatal_signal(int signal) {
  clean_up();
  static_cast<void>(std::signal(signal, SIG_DFL));
  static_cast<void>(std::raise(signal));
}

}  // namespace

void end_cleanly_on_signals() {
  for (const int signal : {SIGINT, SIGTERM, SIGHUP}) handle_unless_ignored(signal, on_fatal_signal);
}

void exit_without_waiting(int exit_code) {
  clean_up();
  // Outputs and databases are opened first, and so have low numbers. They are replaced and not just
  // closed, so that a thread that still runs cannot open another file under such a number.
  constexpr int kDescriptorsToClose = 32;
  const int nothing = ::open("/", O_PATH | O_CLOEXEC);
  for (int fd = 0; fd < kDescriptorsToClose; ++fd) {
    if (const int flags = ::fcntl(fd, F_GETFL); flags >= 0 && (flags & O_ACCMODE) != O_RDONLY)
      ::dup2(nothing, fd);
  }
  std::_Exit(exit_code);
}

RemovalOnSignal::RemovalOnSignal(int directory, const std::string& name) {
  while (pending_removals.at(slot_).directory >= 0) ++slot_;
  PendingRemoval& file = pending_removals[slot_];
  file.name[name.copy(file.name.data(), NAME_MAX)] = '\0';
  file.directory = directory;
}

RemovalOnSignal::~RemovalOnSignal() { pending_removals[slot_].directory = -1; }

void write_on_signal(int fd, const char* text) {
  terminal = fd;
  if (terminal_reset.exchange(text) == nullptr) handle_unless_ignored(SIGTSTP, on_stop_signal);
}

}  // namespace dragon
