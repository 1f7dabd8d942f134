// The user's ssh, running dragon-serve --stdio on another machine. It belongs to its loop's thread.
#pragma once

#include "net/remote_command.h"
#include "net/socket.h"

namespace dragon::net {

class Ssh {
 public:
  // Throws SystemError.
  Ssh(Loop& loop, const Address& address, const std::vector<std::string>& exports);

  // Call once. The socket is connected to the server's standard input and output.
  Descriptor take_socket() { return command_.take_socket(); }
  // After a failure: the end of the standard error of ssh and the server. May be empty.
  std::string error_output();

 private:
  void read_stderr();

  RemoteCommand command_;
  Descriptor errors_;
  std::optional<Watch> watch_;
  std::string stderr_tail_;
};

}  // namespace dragon::net
