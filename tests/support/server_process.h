// A real dragon-serve on a Unix socket, for as long as this lives. It is the one named by
// $DRAGON_SERVE, or else the one on the PATH. With $DRAGON_TEST_UCX, the data goes through UCX.
#pragma once

#include <sys/types.h>

#include "engine/workers/remote/remote.h"
#include "support/scratch.h"

namespace dragon::test {

class ServerProcess {
 public:
  ServerProcess();
  ServerProcess(const ServerProcess&) = delete;
  ServerProcess& operator=(const ServerProcess&) = delete;
  ~ServerProcess();

  RemoteSettings settings() const {
    return {"server",
            {.address = {net::Address::Kind::unix_socket, scratch_.path("socket")},
             .transport = transport_}};
  }

 private:
  Scratch scratch_;
  net::Transport transport_ = net::Transport::tcp;
  pid_t process_ = 0;
};

}  // namespace dragon::test
