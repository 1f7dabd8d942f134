// Threads for system calls that may block on storage. Each piece of work gets a thread at once, so
// the caller decides how many run. Any thread may use it.
#pragma once

#include <functional>

#include "io/paths.h"

namespace dragon {

// How many threads fit into so many descriptors, and into `ulimit -v`. At least one.
size_t affordable_io_threads(size_t descriptors);

class IoThreads {
 public:
  // It is given the thread's own Opener, and must not throw. It may outlive this object, and so
  // must share in owning whatever it uses.
  using Work = std::function<void(Opener&)>;

  explicit IoThreads(const Root& root);
  IoThreads(const IoThreads&) = delete;
  IoThreads& operator=(const IoThreads&) = delete;
  // Drops the work that has not begun. Waits up to Timeouts::io_grace for the rest, unless the
  // storage is known to hang, and then abandons the threads.
  ~IoThreads();

  // If no more threads can be started, the work waits for one. Throws SystemError if there is none.
  void run(Work work);

 private:
  struct State;

  std::shared_ptr<State> state_;
};

// Tells a device that has stopped answering from one file that hangs, as one on tape may. A device
// counts as hung once a call that began after a timeout has timed out too, and until the next
// answer. Its other files can then fail at once, without a timeout each. Not thread-safe.
class HangDetector {
 public:
  // To be asked when a call begins, and passed to note_timeout().
  bool is_suspect() const { return is_suspect_; }
  bool is_hung() const { return is_hung_; }

  void note_timeout(bool began_while_suspect) {
    is_hung_ |= began_while_suspect && is_suspect_;
    is_suspect_ = true;
  }
  void note_answer() { is_suspect_ = is_hung_ = false; }

 private:
  bool is_suspect_ = false;
  bool is_hung_ = false;
};

}  // namespace dragon
