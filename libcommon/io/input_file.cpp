#include "io/input_file.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>

#include "base/error.h"

namespace dragon {

InputFile::InputFile(const std::string& path, Passes passes)
    : name_(path == "-" ? "standard input" : path),
      file_(path == "-" ? ::fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0)
                        : ::open(path.c_str(), O_RDONLY | O_NONBLOCK | O_CLOEXEC)) {
  struct stat status {};
  if (!file_ || ::fstat(file_.get(), &status) != 0) throw SystemError(name_, errno);
  if (const off_t at = ::lseek(file_.get(), 0, SEEK_CUR); S_ISREG(status.st_mode) && at >= 0) {
    start_ = at;
  } else if (passes == Passes::several) {
    copy_.emplace();
  }
}

size_t InputFile::read(u64 offset, std::span<u8> buffer, const Cancellation& cancellation) {
  const std::lock_guard lock(mutex_);
  if (offset < bytes_taken_) {
    buffer = buffer.first(std::min<u64>(buffer.size(), bytes_taken_ - offset));
    if (!start_) {
      copy_.value().read(offset, buffer);
    } else if (const int error = read_at(file_.get(), *start_ + offset, buffer); error != 0) {
      throw SystemError(name_, error);
    }
    return buffer.size();
  }
  if (has_ended_) return 0;
  const ReadResult got = offset == 0 ? read_fully(file_.get(), buffer, cancellation)
                                     : read_some(file_.get(), buffer, cancellation);
  if (got.error != 0) throw SystemError(name_, got.error);
  if (copy_) copy_->append(buffer.first(got.bytes));
  bytes_taken_ += got.bytes;
  has_ended_ = got.bytes == 0;
  return got.bytes;
}

}  // namespace dragon
