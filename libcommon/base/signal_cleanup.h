// Removes temporary files and resets the terminal on SIGINT, SIGTERM or SIGHUP. The handler does
// this itself and then re-raises the signal, so no blocked read or write can delay the exit.
#pragma once

#include <string>

namespace dragon {

// A signal that the parent ignores stays ignored.
void end_cleanly_on_signals();

// Cleans up as for a signal, and ends the process while some of its threads may be stuck in system
// calls. Those keep the process's descriptors alive, so the writable ones are closed first: a
// reader of the output then sees its end, and the lock on a database is released.
[[noreturn]] void exit_without_waiting(int exit_code);

// While this lives, a signal removes the file. For the main thread.
class RemovalOnSignal {
 public:
  RemovalOnSignal(int directory, const std::string& name);
  RemovalOnSignal(const RemovalOnSignal&) = delete;
  RemovalOnSignal& operator=(const RemovalOnSignal&) = delete;
  ~RemovalOnSignal();

 private:
  size_t slot_ = 0;
};

// Sets the text that the handlers, including SIGTSTP's, write to `fd` to reset the terminal. It
// must be a string literal, or null for none.
void write_on_signal(int fd, const char* text);

}  // namespace dragon
