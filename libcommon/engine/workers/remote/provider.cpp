#include <algorithm>

#include "base/timeouts.h"
#include "engine/workers/remote/station.h"

namespace dragon {
namespace {

class RemoteProvider final : public Provider {
 public:
  RemoteProvider(const std::vector<RemoteSettings>& servers,
                 const std::optional<Discovery>& discovery, const RemoteResources& resources,
                 std::shared_ptr<Storage> storage, std::shared_ptr<WorkerEvents> events)
      : resources_(resources),
        // How many will be discovered is anyone's guess.
        servers_expected_(servers.size() + (discovery ? limits::kConnectionsDefaultMax : 0)),
        events_(std::move(events)),
        search_(*events_),
        packers_(std::in_place, resources.threads, std::move(storage)) {
    for (const RemoteSettings& server : servers) lines_ += lines_for(server);
    if (discovery) lines_ += (servers_expected_ - servers.size()) * lines_for(discovery->pattern);
    while (loops_.size() < std::min<size_t>(lines_, resources.loops))
      loops_.emplace_back([this](const std::string& error) {
        events_->post(event::Fatal{"talking to servers", error});
      });

    // No station can end the search before the last has begun.
    search_.begin();
    for (const RemoteSettings& server : servers) add(server);
    if (!discovery) {
      search_.end();
      return;
    }
    loops_.front().loop().post([this, wanted = *discovery] { seek(wanted); });
  }
  RemoteProvider(const RemoteProvider&) = delete;
  RemoteProvider& operator=(const RemoteProvider&) = delete;

  // The seeker adds stations, those close lines, lines feed packers, and all post to any loop.
  ~RemoteProvider() override {
    loops_.front().call([&] {
      seeker_.reset();
      end_of_wait_.reset();
    });
    for (size_t i = 0; i < stations_.size(); ++i) homes_[i]->call([&] { stations_[i].stop(); });
    for (net::LoopThread& loop : loops_) loop.call([] {});
    packers_.reset();
    loops_.clear();
  }

 private:
  // A loop takes about as much of a processor as the packer that feeds it.
  size_t lines_for(const RemoteSettings& server) const {
    return server.connections != 0 ? server.connections
                                   : std::clamp<size_t>(resources_.threads / 2 / servers_expected_,
                                                        1, limits::kConnectionsDefaultMax);
  }

  void add(const RemoteSettings& server) {
    addresses_.insert(server.route.address.text());
    std::vector<net::Loop*> loops(lines_for(server));
    net::LoopThread& home = loops_[next_loop_ % loops_.size()];
    for (net::Loop*& loop : loops) loop = &loops_[next_loop_++ % loops_.size()].loop();
    homes_.push_back(&home);
    remote::Station& station = stations_.emplace_back(remote::Station::Setup{
        server, loops, resources_.threads_for_lz4 / static_cast<double>(lines_),
        std::min(limits::kUnsentBytesMax, resources_.unsent_bytes / lines_), *packers_, search_,
        *events_});
    home.loop().post([&station] { station.connect(); });
  }

  // On the first loop, which has the list of stations to itself from now on.
  void seek(const Discovery& discovery) {
    net::Loop& loop = loops_.front().loop();
    end_of_wait_.emplace(loop, [this] { search_.end(); }).once(timeouts().discovery);
    seeker_.emplace(loop, discovery.port, [this, discovery](const net::Sighting& sighting) {
      if (!addresses_.contains(sighting.address.text())) add(discovery.server_at(sighting));
    });
  }

  RemoteResources resources_;
  size_t servers_expected_;
  size_t lines_ = 0;
  size_t next_loop_ = 0;
  std::shared_ptr<WorkerEvents> events_;
  remote::Search search_;
  std::optional<remote::PackerPool> packers_;
  std::set<std::string> addresses_;
  std::deque<remote::Station> stations_;
  std::vector<net::LoopThread*> homes_;
  std::optional<net::Seeker> seeker_;
  std::optional<net::Timer> end_of_wait_;
  std::deque<net::LoopThread> loops_;
};

}  // namespace

std::unique_ptr<Provider> start_remotes(const std::vector<RemoteSettings>& servers,
                                        const std::optional<Discovery>& discovery,
                                        const RemoteResources& resources,
                                        std::shared_ptr<Storage> storage,
                                        std::shared_ptr<WorkerEvents> events) {
  return std::make_unique<RemoteProvider>(servers, discovery, resources, std::move(storage),
                                          std::move(events));
}

}  // namespace dragon
