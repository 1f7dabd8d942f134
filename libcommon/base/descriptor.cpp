#include "base/descriptor.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/eventfd.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/uio.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <vector>

#include "base/error.h"
#include "base/limits.h"

namespace dragon {
namespace {

// The default of /proc/sys/fs/pipe-max-size, the limit for an unprivileged user.
constexpr size_t kPipeBytes = 1 * kMiB;

}  // namespace

Descriptor::~Descriptor() {
  if (fd_ < 0) return;
  const int saved = errno;
  ::close(fd_);
  errno = saved;
}

Cancellation::Cancellation() : event_(::eventfd(0, EFD_CLOEXEC)) {
  if (!event_) throw SystemError("creating an event descriptor", errno);
}

void Cancellation::cancel() const { ::eventfd_write(event_.get(), 1); }

void Cancellation::wait_until_readable(int fd) const {
  std::array<pollfd, 2> watched{{{event_.get(), POLLIN, 0}, {fd, POLLIN, 0}}};
  while (::poll(watched.data(), watched.size(), -1) < 0) {
    if (errno != EINTR) throw SystemError("waiting for input", errno);
  }
  if (watched[0].revents != 0) throw Cancelled();
}

ReadResult read_some(int fd, std::span<u8> buffer, const Cancellation& cancellation) {
  while (true) {
    // poll() makes the wait cancellable, and waits on a FIFO that has no writer yet, where read()
    // would return end of file.
    cancellation.wait_until_readable(fd);
    const ssize_t got = ::read(fd, buffer.data(), buffer.size());
    if (got >= 0) return {static_cast<size_t>(got), 0};
    if (errno != EINTR && errno != EAGAIN) return {0, errno};
  }
}

ReadResult read_fully(int fd, std::span<u8> buffer, const Cancellation& cancellation) {
  size_t filled = 0;
  while (filled < buffer.size()) {
    const ReadResult step = read_some(fd, buffer.subspan(filled), cancellation);
    if (step.bytes == 0) return {filled, step.error};
    filled += step.bytes;
  }
  return {filled, 0};
}

int read_at(int fd, u64 offset, std::span<u8> buffer) {
  while (!buffer.empty()) {
    const ssize_t got = ::pread(fd, buffer.data(), buffer.size(), static_cast<off_t>(offset));
    if (got <= 0) return got < 0 ? errno : EIO;
    buffer = buffer.subspan(static_cast<size_t>(got));
    offset += static_cast<u64>(got);
  }
  return 0;
}

int write_all(int fd, std::initializer_list<std::span<const u8>> parts) {
  std::vector<iovec> vectors;
  for (const std::span<const u8> part : parts) {
    if (!part.empty()) vectors.push_back({const_cast<u8*>(part.data()), part.size()});
  }
  for (std::span<iovec> left = vectors; !left.empty();) {
    const ssize_t written = ::writev(fd, left.data(), static_cast<int>(left.size()));
    if (written < 0) {
      if (errno != EINTR && errno != EAGAIN) return errno;
      // Another process that shares the descriptor may have set O_NONBLOCK.
      pollfd writable{fd, POLLOUT, 0};
      ::poll(&writable, 1, -1);
      continue;
    }
    auto done = static_cast<size_t>(written);
    for (; !left.empty() && done >= left[0].iov_len; left = left.subspan(1))
      done -= left[0].iov_len;
    if (done != 0) left[0] = {static_cast<u8*>(left[0].iov_base) + done, left[0].iov_len - done};
  }
  return 0;
}

int vmsplice_pages(int fd, std::span<const u8> pages) {
  std::span<const u8> bytes = pages;
  // On the read end of a pipe, vmsplice would read from it.
  if ((::fcntl(fd, F_GETFL) & O_ACCMODE) == O_RDONLY) return EBADF;
  while (!bytes.empty()) {
    const iovec part{const_cast<u8*>(bytes.data()), bytes.size()};
    const ssize_t taken = ::vmsplice(fd, &part, 1, 0);
    if (taken <= 0) break;
    bytes = bytes.subspan(static_cast<size_t>(taken));
  }
  // writev() sends whatever is left, or returns the reason why it cannot.
  const int error = write_all(fd, bytes);
  if (error != 0 || bytes.size() == pages.size()) return error;
  return ::madvise(const_cast<u8*>(pages.data()), pages.size(), MADV_DONTNEED) == 0 ? 0 : errno;
}

std::pair<Descriptor, Descriptor> socket_pair(const char* subject) {
  std::array<int, 2> ends{};
  if (::socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0)
    throw SystemError(subject, errno);
  return {Descriptor(ends[0]), Descriptor(ends[1])};
}

void grow_pipe_buffer(int fd) { ::fcntl(fd, F_SETPIPE_SZ, static_cast<int>(kPipeBytes)); }

}  // namespace dragon
