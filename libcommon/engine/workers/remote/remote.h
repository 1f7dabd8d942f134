// The devices of servers as workers.
#pragma once

#include "engine/workers/worker.h"
#include "io/storage.h"
#include "net/discovery.h"
#include "net/session.h"

namespace dragon {

// Tasks that a remote device is given beyond its own window, to cover the round trip.
constexpr size_t kTasksUnderWay = 24;

enum class Compression { automatic, lz4, off };

// A directory that a server also mounts. Neither path ends in a slash, so the root is the empty
// string. `local` contains no symbolic links.
struct Share {
  std::string local;
  std::string remote;
};

struct RemoteSettings {
  std::string name;
  net::Route route;
  Compression compression = Compression::automatic;
  std::vector<Share> shares{};
  unsigned connections = 0;  // 0 for as many as the threads can keep busy.
  protocol::Priority priority = protocol::Priority::normal;
  u64 gateway = 0;  // This process's server id, if it is a gateway.
};

// Looking for servers by broadcast.
struct Discovery {
  RemoteSettings server_at(const net::DiscoveredServer& discovered) const {
    RemoteSettings server = pattern;
    server.route.address = discovered.address;
    server.name = discovered.address.text();
    return server;
  }

  u16 port;
  RemoteSettings pattern;
};

// What all the servers' connections may use of this machine.
struct RemoteResources {
  unsigned threads = 1;
  unsigned threads_for_lz4 = 0;  // Those that are not needed for hashing.
  size_t loops = 1;
  u64 unsent_bytes = 0;
};

// Returns at once. A server's devices join when it answers, and again after it has been lost.
std::unique_ptr<WorkerGroup> start_remotes(const std::vector<RemoteSettings>& servers,
                                           const std::optional<Discovery>& discovery,
                                           const RemoteResources& resources,
                                           std::shared_ptr<Storage> storage,
                                           std::shared_ptr<WorkerEvents> events);

}  // namespace dragon
