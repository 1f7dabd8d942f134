// The connections of one event loop. The server owns it, and only that loop's thread may use it.
#pragma once

#include <list>

#include "net/socket.h"
#include "tools/serve/connection.h"

namespace dragon::serve {

class ConnectionGroup {
 public:
  ConnectionGroup(net::Loop& loop, ServerState& state, RequestQueue& request_queue,
                  size_t unadmitted_max);

  void adopt(Descriptor socket, const net::SocketAddress& peer);
  // Serves stdin and stdout as the only connection, and calls `done` when it closes. Throws Error.
  void adopt_standard_streams(std::function<void()> done);
  void for_each(void (Connection::*action)());
  // `done` is called when the last connection has closed.
  void drain(std::function<void()> done);

 private:
  void forget(Connection& connection);
  void tick();

  Connection::Context context_;
  size_t unadmitted_max_;
  std::list<std::shared_ptr<Connection>> connections_;  // The oldest first.
  std::function<void()> on_drained_;
  bool is_draining_ = false;
  net::Timer ticker_;
};

}  // namespace dragon::serve
