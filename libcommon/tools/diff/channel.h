// The two directions of a byte stream that carries messages, each preceded by its length.
#pragma once

#include <condition_variable>
#include <mutex>
#include <optional>
#include <string>
#include <thread>

#include "base/descriptor.h"

namespace dragon::diff {

// Any thread may use it. A thread of its own gathers messages for a few milliseconds, since ssh
// adds about 40 bytes to each write.
class MessageWriter {
 public:
  // `greeting` is written first, as it is.
  explicit MessageWriter(int fd, std::string greeting = "");
  MessageWriter(const MessageWriter&) = delete;
  MessageWriter& operator=(const MessageWriter&) = delete;
  // Writes what is left, so shut the socket down first if the peer may have stopped reading.
  ~MessageWriter();

  // Waits while much is unwritten. Once a write has failed, messages are dropped: the reader of the
  // other direction then learns that the peer has gone.
  void send(std::string_view message);

 private:
  void run();

  int fd_;
  std::mutex mutex_;  // Guards the next two.
  std::condition_variable changed_;
  std::string unwritten_;
  bool is_closed_ = false;
  std::jthread thread_;
};

// Belongs to one thread, except for cancel(). The stream may come from anyone.
class MessageReader {
 public:
  explicit MessageReader(int fd) : fd_(fd) {}

  // These return nullopt if the stream ends or fails, and throw Cancellation::Cancelled.

  // Without its newline. A long or unfinished line is returned as far as it has come.
  std::optional<std::string> next_line();
  // Valid until the next call. Throws protocol::Malformed.
  std::optional<std::string_view> next();

  void cancel() const { cancellation_.cancel(); }

 private:
  std::string_view unread() const { return std::string_view(buffer_).substr(used_); }
  bool read_more();

  int fd_;
  Cancellation cancellation_;
  std::string buffer_;
  size_t used_ = 0;
};

}  // namespace dragon::diff
