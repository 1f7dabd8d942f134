#include "io/sequential_file.h"

#include <fcntl.h>
#include <unistd.h>

#include <cerrno>

#include "base/io_watchdog.h"
#include "io/write_barrier.h"

namespace dragon {
namespace {

Descriptor open_input(const File& file, Opener& opener) {
  const WatchedCall call(file.path);
  if (file.path != "-") return opener.open(file);
  Descriptor copy(::fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0));
  if (!copy) throw InputError::from_errno(errno);
  return copy;
}

}  // namespace

SequentialFile::SequentialFile(const File& file, Opener& opener)
    : path_(file.path), descriptor_(open_input(file, opener)) {
  const WatchedCall call(path_);
  const struct stat status = status_of(descriptor_);
  is_regular_ = S_ISREG(status.st_mode);
  if (S_ISFIFO(status.st_mode)) grow_pipe_buffer(descriptor_.get());
  if (file.kind == FileKind::regular) {
    identity_ = file.identity;
    if (!is_regular_) throw InputError{InputError::Kind::changed};
  } else if (is_regular_ && !may_be_pseudo_file(status)) {
    identity_ = identity_of(status);
  }
  if (identity_) wait_for_writes(descriptor_, *identity_);
}

size_t SequentialFile::read(std::span<u8> buffer, const Cancellation& cancellation) {
  // Only pipes and devices are polled. A /proc file that would block, like kmsg, fails with EAGAIN.
  ReadResult result;
  std::optional<WatchedCall> call;
  if (is_regular_) call.emplace(path_);
  if (!is_regular_) {
    result = read_fully(descriptor_.get(), buffer, cancellation);
  } else {
    for (ssize_t got = 1; got != 0 && result.error == 0 && result.bytes < buffer.size();) {
      got = ::read(descriptor_.get(), buffer.data() + result.bytes, buffer.size() - result.bytes);
      if (got > 0) result.bytes += static_cast<size_t>(got);
      if (got < 0 && errno != EINTR) result.error = errno;
    }
  }
  if (identity_ && identity_of(status_of(descriptor_)) != *identity_)
    throw InputError{InputError::Kind::changed};
  if (result.error != 0) throw InputError::from_errno(result.error);
  return result.bytes;
}

}  // namespace dragon
