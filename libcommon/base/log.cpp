#include "base/log.h"

#include <sys/stat.h>
#include <unistd.h>

#include "base/machine.h"
#include "base/text.h"

namespace dragon {
namespace {

// systemd sets JOURNAL_STREAM to the device and inode of the journal's socket.
bool stderr_is_journal() {
  struct stat status {};
  return ::fstat(STDERR_FILENO, &status) == 0 &&
         environment_variable("JOURNAL_STREAM") ==
             std::to_string(status.st_dev) + ":" + std::to_string(status.st_ino);
}

}  // namespace

Log::Log(std::string tool) : tool_(std::move(tool)), area_(STDERR_FILENO) {}

void Log::message(std::string_view subject, std::string_view cause, Level level) {
  message(std::string(subject) + ": " + std::string(cause), level);
}

void Log::message(std::string_view text, Level level) {
  constexpr std::array kSyslogPriorities{"<7>", "<6>", "<4>", "<3>"};
  const std::lock_guard lock(mutex_);
  if (level < least_) return;
  const auto index = static_cast<size_t>(level);
  const std::string prefix = to_journal_ ? kSyslogPriorities[index]
                             : least_    ? tool_ + ": " + std::string(kLevelNames[index]) + ": "
                                         : tool_ + ": ";
  area_.write_above(prefix + escape_controls(text) + "\n");
}

void Log::use_levels(Level least) {
  const std::lock_guard lock(mutex_);
  least_ = least;
  to_journal_ = stderr_is_journal();
}

void Log::show_status(Lines lines) {
  const std::lock_guard lock(mutex_);
  area_.show(std::move(lines));
}

}  // namespace dragon
