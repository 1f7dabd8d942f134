// A command that runs on another machine, through the user's ssh or DRAGON_SSH. Destroying it ends
// ssh. One thread at a time may use it.
#pragma once

#include <sys/types.h>

#include "base/descriptor.h"
#include "base/units.h"
#include "net/address.h"

namespace dragon::net {

class RemoteCommand {
 public:
  // ssh joins the words with spaces, and gives them to a shell there. Throws SystemError.
  RemoteCommand(const Address& address, const std::vector<std::string>& words);
  RemoteCommand(const RemoteCommand&) = delete;
  RemoteCommand& operator=(const RemoteCommand&) = delete;
  ~RemoteCommand();

  // Call each once. The first socket is connected to the command's standard input and output, and
  // the second to its standard error and that of ssh.
  Descriptor take_socket() { return std::move(socket_); }
  Descriptor take_errors() { return std::move(errors_); }

  // Gives ssh a moment to end. Returns its exit status as a shell shows it, or nullopt if it has
  // not ended.
  std::optional<int> exit_status();

 private:
  Descriptor socket_;
  Descriptor errors_;
  pid_t process_ = 0;
  std::optional<int> exit_status_;
};

}  // namespace dragon::net
