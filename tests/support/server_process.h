// A real dragon-serve on a Unix socket, for as long as this lives. It is the one named by
// $DRAGON_SERVE, or else the one on the PATH.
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
    return {"server", {{net::Address::Kind::unix_socket, scratch_.path("socket")}}};
  }

 private:
  Scratch scratch_;
  pid_t process_ = 0;
};

}  // namespace dragon::test
