// An owned file descriptor, and reads and writes that see a job through.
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
  // Leaves errno alone, so that a caller can still learn why it has nothing.
  ~Descriptor();

  int get() const { return fd_; }
  // Someone else has taken it over.
  void release() { fd_ = -1; }
  explicit operator bool() const { return fd_ >= 0; }

 private:
  int fd_ = -1;
};

// Lets one thread end another's wait for a pipe.
class Cancellation {
 public:
  struct Cancelled : std::exception {};

  Cancellation();
  void cancel() const;

  // Returns once `fd` has bytes, an error or its end. Throws Cancelled.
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

// Writes whole pages of private memory, and leaves them holding anything at all. A pipe
// takes the pages themselves, without a copy. They may stay in it, or in pipes beyond it, for any
// time, so this process lets go of them and gets fresh ones at the same address.
[[nodiscard]] int give_away(int fd, std::span<const u8> pages);

// If `fd` is a pipe, lets it hold more, so that its two ends seldom wait for each other.
void widen_pipe(int fd);

}  // namespace dragon
