#include <netinet/in.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>

#include "base/error.h"
#include "base/timeouts.h"
#include "net/socket.h"

namespace dragon::net {
namespace {

Descriptor new_socket(const SocketAddress& address) {
  return Descriptor(
      ::socket(address.storage.ss_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0));
}

// A server that was killed leaves its socket behind.
void remove_if_stale(const std::string& path) {
  const SocketAddress address = SocketAddress::of_path(path);
  struct stat status {};
  if (::lstat(path.c_str(), &status) == 0 && S_ISSOCK(status.st_mode) &&
      ::connect(new_socket(address).get(), address.get(), address.size) != 0 &&
      errno == ECONNREFUSED) {
    ::unlink(path.c_str());
  }
}

// Returns no descriptor, and sets errno, if it fails.
Descriptor try_to_listen(const Address& address, SocketAddress& bound) {
  Descriptor socket = new_socket(bound);
  if (!socket) return {};
  const int yes = 1;
  const int no = 0;
  if (address.kind == Address::Kind::unix_socket) {
    remove_if_stale(address.place);
    // On Linux, bind() gives the file the socket's mode, so other users never have access to it.
    if (::fchmod(socket.get(), S_IRUSR | S_IWUSR) != 0) return {};
  } else {
    ::setsockopt(socket.get(), SOL_SOCKET, SO_REUSEADDR, &yes, sizeof yes);
    ::setsockopt(socket.get(), IPPROTO_IPV6, IPV6_V6ONLY, &no, sizeof no);
  }
  if (::bind(socket.get(), bound.get(), bound.size) != 0 ||
      ::listen(socket.get(), SOMAXCONN) != 0 ||
      ::getsockname(socket.get(), bound.get(), &bound.size) != 0) {
    return {};
  }
  return socket;
}

}  // namespace

// A host without IPv6 cannot use the IPv6 addresses of a name, so its others are tried in turn.
// There, "all addresses" is 0.0.0.0 instead of ::.
Descriptor listen_on(const Address& address, SocketAddress& bound) {
  auto [candidates, failure] = resolve(address, true);
  if (candidates.empty()) throw UsageError(address.text(), failure);
  if (candidates.front().host() == "::")
    candidates.push_back(resolve({address.kind, "0.0.0.0", address.port}, false).addresses.at(0));
  int error = 0;
  for (const SocketAddress& candidate : candidates) {
    bound = candidate;
    if (Descriptor socket = try_to_listen(address, bound)) return socket;
    error = errno;
    if (error != EAFNOSUPPORT && error != EPROTONOSUPPORT && error != EADDRNOTAVAIL) break;
  }
  throw SystemError(address.text(), error);
}

Listener::Listener(Loop& loop, const Address& address)
    : address_(address),
      socket_(listen_on(address, bound_)),
      watch_(loop, socket_.get(), [this] { accept_waiting(); }),
      retry_(loop, [this] { watch_.start(UV_READABLE); }) {}

Listener::~Listener() {
  if (address_.kind == Address::Kind::unix_socket) ::unlink(address_.place.c_str());
}

std::string Listener::text() const { return bound_.ip() ? bound_.text() : address_.text(); }

void Listener::start(Accept accept) {
  accept_ = std::move(accept);
  watch_.start(UV_READABLE);
}

void Listener::accept_waiting() {
  // Accept a few at a time, so that a flood cannot starve the existing connections.
  constexpr int kBatch = 16;
  for (int i = 0; i < kBatch; ++i) {
    SocketAddress peer;
    Descriptor socket(
        ::accept4(socket_.get(), peer.get(), &peer.size, SOCK_NONBLOCK | SOCK_CLOEXEC));
    if (socket) {
      accept_(std::move(socket), peer);
      continue;
    }
    if (errno == EMFILE || errno == ENFILE || errno == ENOBUFS || errno == ENOMEM) {
      watch_.stop();
      retry_.once(kTick);
    }
    return;
  }
}

}  // namespace dragon::net
