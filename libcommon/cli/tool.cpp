#include "cli/tool.h"

#include <fcntl.h>
#include <unistd.h>

#include <csignal>
#include <cstdlib>

#include "base/signal_cleanup.h"
#include "base/thread.h"
#include "base/timeouts.h"

namespace dragon {
namespace {

// Otherwise the next file to be opened would take a closed stream's number, and its traffic.
// The mode is the wrong one on purpose, so that using the stream still fails.
void occupy_closed_streams() {
  for (const int fd : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) {
    if (::fcntl(fd, F_GETFD) < 0) ::open("/dev/null", fd == STDIN_FILENO ? O_WRONLY : O_RDONLY);
  }
}

}  // namespace

int run_tool(const std::string& name, const std::function<ExitCode(Log&)>& work,
             ExitCode on_error) {
  occupy_closed_streams();
  // A closed pipe ends a filter quietly, even if the parent ignores SIGPIPE. A file-size limit is
  // a failed write like any other.
  static_cast<void>(std::signal(SIGPIPE, SIG_DFL));
  static_cast<void>(std::signal(SIGXFSZ, SIG_IGN));
  end_cleanly_on_signals();

  Log log(name);
  ExitCode code = on_error;
  try {
    timeouts();  // Reports a malformed DRAGON_TIMEOUTS before any thread can meet it.
    code = work(log);
  } catch (const std::bad_alloc&) {
    log.message("out of memory; try a smaller --memory or fewer threads", Log::Level::error);
  } catch (const std::exception& error) {
    log.message(error.what(), Log::Level::error);
  }
  if (has_abandoned_threads) std::_Exit(static_cast<int>(code));
  return static_cast<int>(code);
}

}  // namespace dragon
