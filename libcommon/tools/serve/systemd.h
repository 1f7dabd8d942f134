// Sends the server's state to systemd as sd_notify(3) does: one datagram to $NOTIFY_SOCKET, which
// needs no libsystemd.
#pragma once

#include <sys/socket.h>
#include <sys/un.h>

#include <cstddef>

#include "base/descriptor.h"
#include "base/machine.h"

namespace dragon::serve {

inline void notify_systemd(std::string_view state) {
  const std::string path = environment_variable("NOTIFY_SOCKET").value_or("");
  sockaddr_un address{.sun_family = AF_UNIX};
  if (path.empty() || path.size() >= sizeof address.sun_path) return;
  path.copy(address.sun_path, path.size());
  if (path.starts_with('@')) address.sun_path[0] = '\0';
  const Descriptor socket(::socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0));
  ::sendto(socket.get(), state.data(), state.size(), MSG_NOSIGNAL,
           reinterpret_cast<const sockaddr*>(&address),
           static_cast<socklen_t>(offsetof(sockaddr_un, sun_path) + path.size()));
}

}  // namespace dragon::serve
