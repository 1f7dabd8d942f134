#include "cli/tool.h"

#include <fcntl.h>
#include <unistd.h>

#include <csignal>

#include "base/io_watchdog.h"
#include "base/progress_signal.h"
#include "base/signal_cleanup.h"
#include "base/thread.h"
#include "base/timeouts.h"

namespace dragon {
namespace {

// Opens /dev/null on any closed descriptor from 0 to 2, or the next open() would take its number.
// The access mode is wrong on purpose, so that using the stream still fails.
void occupy_closed_streams() {
  for (const int fd : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) {
    if (::fcntl(fd, F_GETFD) < 0) ::open("/dev/null", fd == STDIN_FILENO ? O_WRONLY : O_RDONLY);
  }
}

}  // namespace

int run_tool(const std::string& name, const std::function<ExitCode(Log&)>& work,
             ExitCode on_error) {
  occupy_closed_streams();
  // A closed pipe ends the tool quietly, even if the parent ignores SIGPIPE. Exceeding RLIMIT_FSIZE
  // fails the write with EFBIG instead of killing the process.
  static_cast<void>(std::signal(SIGPIPE, SIG_DFL));
  static_cast<void>(std::signal(SIGXFSZ, SIG_IGN));
  end_cleanly_on_signals();
  block_progress_signal();
  // If UCX is loaded later, the first lines of its log would otherwise go to standard output.
  // NOLINTNEXTLINE(concurrency-mt-unsafe): there is no other thread yet
  ::setenv("UCX_LOG_FILE", "stderr", 0);

  Log log(name);
  ExitCode code = on_error;
  try {
    timeouts();  // Throws for a malformed DRAGON_TIMEOUTS here, before other threads start.
    const IoWatchdog watchdog(log, static_cast<int>(on_error));
    code = work(log);
  } catch (const std::bad_alloc&) {
    log.message("out of memory; try a smaller --memory or fewer threads", Log::Level::error);
  } catch (const std::exception& error) {
    log.message(error.what(), Log::Level::error);
  }
  if (has_abandoned_threads) exit_without_waiting(static_cast<int>(code));
  return static_cast<int>(code);
}

}  // namespace dragon
