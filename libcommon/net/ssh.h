// The user's ssh, running dragon-serve --stdio on another machine. It belongs to its loop's thread.
#pragma once

#include <sys/types.h>

#include "net/socket.h"

namespace dragon::net {

class Ssh {
 public:
  // Throws SystemError.
  Ssh(Loop& loop, const Address& address, const std::vector<std::string>& exports);
  Ssh(const Ssh&) = delete;
  Ssh& operator=(const Ssh&) = delete;
  ~Ssh();

  // Call once. The socket is connected to the server's standard input and output.
  Descriptor take_socket() { return std::move(socket_); }
  // After a failure: the end of the standard error of ssh and the server. May be empty.
  std::string error_output();

 private:
  bool has_ended_within(Clock::duration time);
  void read_stderr();

  Descriptor socket_;
  Descriptor errors_;
  std::optional<Watch> watch_;
  std::string stderr_tail_;
  pid_t process_ = 0;  // 0 once it has been waited for.
};

}  // namespace dragon::net
