#include <algorithm>
#include <set>

#include "base/limits.h"
#include "base/timeouts.h"
#include "engine/workers/remote/remote_server.h"

namespace dragon {
namespace {

// One loop moves about 25 Gb/s in plain text, and a third of that in TLS.
constexpr unsigned kConnectionsDefaultMax = 4;
// Read ahead for one connection: enough for the network never to wait for the disk.
constexpr u64 kUnsentBytesMax = 8 * kMiB;

class RemoteGroup final : public WorkerGroup {
 public:
  RemoteGroup(const std::vector<RemoteSettings>& servers, const std::optional<Discovery>& discovery,
              const RemoteResources& resources, std::shared_ptr<Storage> storage,
              std::shared_ptr<WorkerEvents> events)
      : resources_(resources),
        // With discovery the number of servers is unknown, so assume a few more.
        servers_expected_(servers.size() + (discovery ? kConnectionsDefaultMax : 0)),
        events_(std::move(events)),
        search_(*events_),
        builders_(std::in_place, resources.threads, std::move(storage)) {
    for (const RemoteSettings& server : servers) connection_count_ += connections_for(server);
    if (discovery)
      connection_count_ +=
          (servers_expected_ - servers.size()) * connections_for(discovery->pattern);
    while (loops_.size() < std::min<size_t>(connection_count_, resources.loops))
      loops_.emplace_back([this](const std::string& error) {
        events_->post(event::Fatal{"talking to servers", error});
      });

    // Hold the search open, so that one server cannot end it before the others are added.
    search_.begin();
    for (const RemoteSettings& server : servers) add(server);
    if (!discovery) {
      search_.end();
      return;
    }
    loops_.front().loop().post([this, wanted = *discovery] { start_discovery(wanted); });
  }
  RemoteGroup(const RemoteGroup&) = delete;
  RemoteGroup& operator=(const RemoteGroup&) = delete;

  // Stop each producer before its consumer: discovery adds servers, servers close connections,
  // connections queue jobs for the builders, and all of them post to the loops.
  ~RemoteGroup() override {
    loops_.front().call([&] {
      discovery_client_.reset();
      discovery_timer_.reset();
    });
    for (size_t i = 0; i < servers_.size(); ++i)
      server_loops_[i]->call([&] { servers_[i].stop(); });
    for (net::LoopThread& loop : loops_) loop.call([] {});
    builders_.reset();
    loops_.clear();
  }

 private:
  // A busy connection needs about two threads: its event loop and a RequestBuilder.
  size_t connections_for(const RemoteSettings& server) const {
    return server.connections != 0 ? server.connections
                                   : std::clamp<size_t>(resources_.threads / 2 / servers_expected_,
                                                        1, kConnectionsDefaultMax);
  }

  void add(const RemoteSettings& server) {
    addresses_.insert(server.route.address.text());
    std::vector<net::Loop*> loops(connections_for(server));
    net::LoopThread& server_loop = loops_[next_loop_ % loops_.size()];
    for (net::Loop*& loop : loops) loop = &loops_[next_loop_++ % loops_.size()].loop();
    server_loops_.push_back(&server_loop);
    remote::RemoteServer& remote_server = servers_.emplace_back(remote::RemoteServer::Setup{
        server, loops, resources_.threads_for_lz4 / static_cast<double>(connection_count_),
        std::min(kUnsentBytesMax, resources_.unsent_bytes / connection_count_), *builders_, search_,
        *events_});
    server_loop.loop().post([&remote_server] { remote_server.connect(); });
  }

  // Runs on the first loop. From now on, only that loop may add to `servers_`.
  void start_discovery(const Discovery& discovery) {
    net::Loop& loop = loops_.front().loop();
    discovery_timer_.emplace(loop, [this] { search_.end(); }).once(timeouts().discovery);
    discovery_client_.emplace(loop, discovery.port,
                              [this, discovery](const net::DiscoveredServer& discovered) {
                                if (!addresses_.contains(discovered.address.text()))
                                  add(discovery.server_at(discovered));
                              });
  }

  RemoteResources resources_;
  size_t servers_expected_;
  size_t connection_count_ = 0;
  size_t next_loop_ = 0;
  std::shared_ptr<WorkerEvents> events_;
  remote::Search search_;
  std::optional<remote::RequestBuilderPool> builders_;
  std::set<std::string> addresses_;
  std::deque<remote::RemoteServer> servers_;
  std::vector<net::LoopThread*> server_loops_;
  std::optional<net::DiscoveryClient> discovery_client_;
  std::optional<net::Timer> discovery_timer_;
  std::deque<net::LoopThread> loops_;
};

}  // namespace

std::unique_ptr<WorkerGroup> start_remotes(const std::vector<RemoteSettings>& servers,
                                           const std::optional<Discovery>& discovery,
                                           const RemoteResources& resources,
                                           std::shared_ptr<Storage> storage,
                                           std::shared_ptr<WorkerEvents> events) {
  return std::make_unique<RemoteGroup>(servers, discovery, resources, std::move(storage),
                                       std::move(events));
}

}  // namespace dragon
