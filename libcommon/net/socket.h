// TCP and Unix sockets on a loop: listening, connecting, and the Stream that either gives.
#pragma once

#include <variant>

#include "base/descriptor.h"
#include "net/address.h"
#include "net/loop.h"
#include "net/stream.h"
#include "protocol/connection_error.h"

namespace dragon::net {

// Takes a connected socket. Throws SystemError.
std::unique_ptr<Stream> make_socket_stream(Loop& loop, Descriptor socket);
// Standard input and output. Throws Error unless each is a pipe or a Unix socket.
std::unique_ptr<Stream> make_standard_stream(Loop& loop);

// Returns a non-blocking listening socket, and its address in `bound`. Throws Error.
Descriptor listen_on(const Address& address, SocketAddress& bound);

// Waits for a descriptor, which must outlive it.
class Watch {
 public:
  Watch(Loop& loop, int fd, Loop::Action action)
      : action_(std::move(action)), handle_(loop, this, ::uv_poll_init, fd) {}
  Watch(const Watch&) = delete;
  Watch& operator=(const Watch&) = delete;
  ~Watch() = default;

  // UV_READABLE or UV_WRITABLE. An error counts as either.
  void start(int events);
  void stop() { ::uv_poll_stop(handle_.get()); }

 private:
  Loop::Action action_;
  int events_ = 0;
  Handle<uv_poll_t> handle_;
};

class Listener {
 public:
  using Accept = std::function<void(Descriptor socket, const SocketAddress& peer)>;

  // Calls bind() and listen(). A Unix socket gets mode 0600, replaces one that nobody listens on,
  // and is removed at the end. Throws Error.
  Listener(Loop& loop, const Address& address);
  Listener(const Listener&) = delete;
  Listener& operator=(const Listener&) = delete;
  ~Listener();

  // The address, with the port that was actually bound.
  std::string text() const;
  const SocketAddress& bound() const { return bound_; }

  void start(Accept accept);

 private:
  void accept_waiting();

  Address address_;
  SocketAddress bound_;
  Descriptor socket_;
  Accept accept_;
  Watch watch_;
  Timer retry_;
};

// Resolves a host name, and tries its addresses in turn.
class Dialer {
 public:
  using Outcome = std::variant<Descriptor, protocol::ConnectionError>;

  // `done` is called once, asynchronously. `timeout` only sets each address's share of the time:
  // the owner must enforce the overall deadline.
  Dialer(Loop& loop, const Address& address, Clock::duration timeout,
         std::function<void(Outcome)> done);
  Dialer(const Dialer&) = delete;
  Dialer& operator=(const Dialer&) = delete;
  ~Dialer();

  bool is_looking_up() const { return !resolution_; }

 private:
  struct Lookup;

  void try_next();
  void check_connect_result();

  Loop& loop_;
  Clock::time_point deadline_;
  std::function<void(Outcome)> done_;
  std::shared_ptr<Lookup> lookup_;
  std::optional<Resolution> resolution_;
  size_t tried_ = 0;
  int error_ = 0;
  bool is_connected_ = false;
  Descriptor socket_;
  std::unique_ptr<Watch> watch_;
  Timer next_;
};

}  // namespace dragon::net
