// What must be undone if SIGINT, SIGTERM or SIGHUP ends the process. The handler does it at once
// and lets the signal take its course, so no blocked read or write can delay the end.
#pragma once

#include <string>

namespace dragon {

// A signal that the parent ignores stays ignored.
void end_cleanly_on_signals();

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

// What a signal writes to leave the terminal in order, Ctrl-Z's included. A literal, or null.
void write_on_signal(int fd, const char* text);

}  // namespace dragon
