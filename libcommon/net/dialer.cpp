#include <cerrno>
#include <system_error>

#include "base/thread.h"
#include "net/socket.h"

namespace dragon::net {

// getaddrinfo() cannot be interrupted, and libuv's thread pool would wait for it at exit, so it
// runs on a detached thread.
struct Dialer::Lookup {
  std::mutex mutex;
  Dialer* dialer;  // Null once the Dialer is destroyed.
};

Dialer::Dialer(Loop& loop, const Address& address, Clock::duration timeout,
               std::function<void(Outcome)> done)
    : loop_(loop),
      deadline_(Clock::now() + timeout),
      done_(std::move(done)),
      lookup_(std::make_shared<Lookup>()),
      next_(loop, [this] { try_next(); }) {
  lookup_->dialer = this;
  if (Resolution numeric = resolve(address, false); !numeric.addresses.empty()) {
    resolution_ = std::move(numeric);
    next_.once({});
    return;
  }
  start_thread([lookup = lookup_, address] {
    const Resolution found = resolve(address, true);
    const std::lock_guard lock(lookup->mutex);
    if (lookup->dialer == nullptr) return;
    lookup->dialer->loop_.post([lookup, found] {
      if (lookup->dialer == nullptr) return;
      lookup->dialer->resolution_ = found;
      lookup->dialer->try_next();
    });
  }).detach();
}

Dialer::~Dialer() {
  const std::lock_guard lock(lookup_->mutex);
  lookup_->dialer = nullptr;
}

void Dialer::try_next() {
  using enum protocol::ConnectionError::Kind;
  // Destroying a Watch removes its descriptor from epoll, so do it before closing or reusing that.
  watch_.reset();
  if (is_connected_) return done_(std::move(socket_));
  const std::vector<SocketAddress>& addresses = resolution_->addresses;
  if (addresses.empty())
    return done_(protocol::ConnectionError{unknown_host, resolution_->failure});
  while (tried_ < addresses.size()) {
    const SocketAddress& address = addresses[tried_++];
    socket_ = Descriptor(
        ::socket(address.storage.ss_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0));
    if (socket_ &&
        (::connect(socket_.get(), address.get(), address.size) == 0 || errno == EINPROGRESS)) {
      watch_ = std::make_unique<Watch>(loop_, socket_.get(), [this] { check_connect_result(); });
      watch_->start(UV_WRITABLE);
      const auto left = static_cast<int>(addresses.size() - tried_);
      if (left != 0) next_.once((deadline_ - Clock::now()) / (left + 1));
      return;
    }
    if (error_ != ECONNREFUSED) error_ = errno;
  }
  const auto kind = error_ == ECONNREFUSED || error_ == ENOENT ? refused
                    : error_ == ETIMEDOUT                      ? timed_out
                    : error_ == EACCES                         ? not_allowed
                                                               : unreachable;
  done_(protocol::ConnectionError{kind, error_ == ECONNREFUSED
                                            ? "nothing listens there"
                                            : std::generic_category().message(error_)});
}

void Dialer::check_connect_result() {
  int error = 0;
  socklen_t size = sizeof error;
  ::getsockopt(socket_.get(), SOL_SOCKET, SO_ERROR, &error, &size);
  watch_->stop();
  is_connected_ = error == 0;
  // Keep ECONNREFUSED: it is more informative than an error from another address of the host.
  if (error_ != ECONNREFUSED) error_ = error;
  next_.once({});
}

}  // namespace dragon::net
