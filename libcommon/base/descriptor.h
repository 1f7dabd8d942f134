// An owned file descriptor, and reads and writes that continue after a partial transfer.
#pragma once

#include <exception>
#include <initializer_list>
#include <span>
#include <utility>

#include "base/limits.h"
#include "kernels/word.h"

namespace dragon {

// Text is gathered up to this size before it is written.
constexpr size_t kOutputBufferBytes = 128 * kKiB;

class Descriptor {
 public:
  Descriptor() = default;
  explicit Descriptor(int fd) : fd_(fd) {}
  Descriptor(Descriptor&& other) noexcept : fd_(std::exchange(other.fd_, -1)) {}
  Descriptor& operator=(Descriptor other) noexcept {
    std::swap(fd_, other.fd_);
    return *this;
  }
  // Preserves errno, so that a caller can still read it after a failed call.
  ~Descriptor();

  int get() const { return fd_; }
  // Gives up ownership without closing.
  void release() { fd_ = -1; }
  explicit operator bool() const { return fd_ >= 0; }

 private:
  int fd_ = -1;
};

// Lets one thread interrupt another that is waiting to read a pipe.
class Cancellation {
 public:
  struct Cancelled : std::exception {};

  Cancellation();
  void cancel() const;

  // Returns once `fd` has data, an error or end of file. Throws Cancelled.
  void wait_until_readable(int fd) const;

 private:
  Descriptor event_;
};

struct ReadResult {
  size_t bytes = 0;
  int error = 0;
};

// Reads at least a byte, unless the input ends or fails. Throws Cancelled.
ReadResult read_some(int fd, std::span<u8> buffer, const Cancellation& cancellation);

// Fills `buffer`, unless the input ends or fails first. Throws Cancelled.
ReadResult read_fully(int fd, std::span<u8> buffer, const Cancellation& cancellation);

// These return 0 or an errno value. A file that ends before the buffer is full gives EIO.
[[nodiscard]] int read_at(int fd, u64 offset, std::span<u8> buffer);
[[nodiscard]] int write_all(int fd, std::initializer_list<std::span<const u8>> parts);
[[nodiscard]] inline int write_all(int fd, std::span<const u8> bytes) {
  return write_all(fd, std::initializer_list<std::span<const u8>>{bytes});
}

// Writes whole pages of private memory, whose contents are undefined afterwards. A pipe gets them
// by vmsplice(), without a copy. It, or a pipe downstream, may refer to them indefinitely, so
// MADV_DONTNEED then gives this process new pages at the same address.
[[nodiscard]] int vmsplice_pages(int fd, std::span<const u8> pages);

// Two connected Unix stream sockets. Throws SystemError about `subject`.
std::pair<Descriptor, Descriptor> socket_pair(const char* subject);

// If `fd` is a pipe, enlarges its buffer, so that its two ends seldom wait for each other.
void grow_pipe_buffer(int fd);

}  // namespace dragon
