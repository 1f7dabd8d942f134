#include "tools/serve/server.h"

#include <fmt/core.h>
#include <malloc.h>

#include <algorithm>
#include <csignal>
#include <deque>

#include "base/error.h"
#include "base/limits.h"
#include "base/timeouts.h"
#include "net/loop.h"
#include "tools/serve/connection_group.h"
#include "tools/serve/metrics_endpoint.h"
#include "tools/serve/systemd.h"

namespace dragon::serve {
namespace {

// The GPUs' pinned buffers get a quarter of --memory, and requests the rest.
WorkerSettings with_pinned_share(WorkerSettings settings) {
  settings.memory_bytes /= 4;
  return settings;
}

// The groups' event loops may use at most an eighth of the file descriptors.
size_t group_count_for(const Settings& settings) {
  const size_t affordable = settings.workers.descriptors_max / 8 / net::kDescriptorsPerLoop;
  const size_t useful = settings.is_on_stdio ? 1 : settings.workers.threads / 2;
  return std::clamp<size_t>(std::min(useful, affordable), 1, limits::kConnectionsMax);
}

// The main loop accepts connections and runs the first connection group. Each other group has a
// thread and a loop of its own.
class Server {
 public:
  Server(const Settings& settings, const std::function<Security()>& reload, Log& log)
      : settings_(settings),
        reload_(reload),
        log_(log),
        state_(settings, settings.workers.memory_bytes / 4 * 3, log) {
    for (const int signal : {SIGTERM, SIGINT})
      signals_.emplace_back(loop_, signal, [this] { stop(); });
    signals_.emplace_back(loop_, SIGHUP, [this] { reload_security(); });
    for (const net::Address& address : settings.addresses) listeners_.emplace_back(loop_, address);
    if (settings.metrics) metrics_endpoint_.emplace(metrics_endpoint(*settings.metrics, state_));
    if (settings.announcement_port) announce(*settings.announcement_port);
    request_queue_.emplace(loop_, with_pinned_share(settings.workers), state_, log,
                           [this](const PoolStatus& status) { devices_changed(status); });

    const size_t count = group_count_for(settings);
    // Unadmitted peers must not use up the descriptors that clients and files need.
    const size_t unadmitted_max =
        std::min(limits::kUnadmittedPeersMax, settings.workers.descriptors_max / 4);
    groups_.resize(count);
    while (threads_.size() + 1 < count) {
      threads_.emplace_back([this](const std::string& error) {
        loop_.post([error] { throw Error("serving", error); });
      });
    }
    for (size_t i = 0; i < count; ++i) {
      call_in_group(i, [&] {
        groups_[i] = std::make_unique<ConnectionGroup>(loop_of(i), state_, *request_queue_,
                                                       std::max<size_t>(4, unadmitted_max / count));
      });
    }
    housekeeping_.every(std::chrono::seconds(1));
    if (settings.workers.has_servers()) start_accepting();
  }
  Server(const Server&) = delete;
  Server& operator=(const Server&) = delete;

  // Once every connection is closed, no lease waits, and so no loop posts to another.
  ~Server() {
    for (size_t i = 0; i < groups_.size(); ++i) {
      call_in_group(i, [&] {
        groups_[i]->for_each(&Connection::close);
        groups_[i].reset();
      });
    }
    request_queue_.reset();
  }

  void run() {
    if (settings_.is_on_stdio) groups_[0]->adopt_standard_streams([this] { loop_.stop(); });
    loop_.run();
    if (has_lost_gpus_) throw WorkerError("--use gpu", "no GPU works any more");
  }

 private:
  net::Loop& loop_of(size_t group) { return group == 0 ? loop_ : threads_[group - 1].loop(); }

  void call_in_group(size_t group, const net::Loop::Action& action) {
    group == 0 ? action() : threads_[group - 1].call(action);
  }

  void for_each_connection(void (Connection::*action)()) {
    for (size_t i = 0; i < groups_.size(); ++i)
      loop_of(i).post([this, i, action] { groups_[i]->for_each(action); });
  }

  // Only a new process can use a GPU that has failed, so the server exits, and its service manager
  // can start it again. After wrong digests it stays up but unhealthy, or the ban would be lost.
  void check_required_gpus(const PoolStatus& status) {
    bool is_any_banned = false;
    for (const WorkerStats& worker : status.workers) {
      if (worker.info.kind != WorkerKind::gpu) continue;
      if (worker.is_alive) return;
      is_any_banned |= worker.is_banned;
    }
    state_.metrics().lacks_required_gpu = true;
    if (is_any_banned || is_stopping_) return;
    has_lost_gpus_ = true;
    stop();
  }

  void devices_changed(const PoolStatus& status) {
    const bool was_ready = state_.is_ready();
    state_.become_ready();
    for_each_connection(&Connection::send_capabilities);
    if (settings_.workers.use.contains(WorkerKind::gpu)) check_required_gpus(status);
    if (was_ready || is_stopping_) return;
    state_.metrics().last_heartbeat = Clock::now();
    for (const protocol::DeviceStatus& device : state_.capabilities().devices)
      log_.message("Offering " + device.name, Log::Level::info);
    warn_if_open();
    start_accepting();
    if (metrics_endpoint_)
      log_.message("Metrics on " + metrics_endpoint_->bound().text(), Log::Level::info);
    for (const net::Listener& listener : listeners_)
      log_.message("Listening on " + listener.text(), Log::Level::info);
    notify_systemd("READY=1");
  }

  void start_accepting() {
    for (net::Listener& listener : listeners_) {
      listener.start([this](Descriptor socket, const net::SocketAddress& peer) {
        assign_to_group(std::move(socket), peer);
      });
    }
  }

  void announce(u16 port) {
    const auto is_allowed = [this](const net::SocketAddress& peer) {
      return state_.is_ready() && state_.security()->allows(peer);
    };
    for (const net::Listener& listener : listeners_) {
      if (net::Announcer::can_announce(listener.bound()))
        announcers_.emplace_back(loop_, port, listener.bound(), settings_.number, is_allowed);
    }
    if (announcers_.empty())
      throw UsageError("--announce", "discovery is over IPv4; --bind to such an address, or to ::");
  }

  void warn_if_open() {
    const std::shared_ptr<const Security> security = state_.security();
    for (const net::Listener& listener : listeners_) {
      if (listener.bound().is_loopback() || security->key || !security->allowed.empty()) continue;
      log_.message(
          listener.text(),
          "anyone who can reach this address may use the server; give --key-file or --allow");
    }
  }

  void assign_to_group(Descriptor socket, const net::SocketAddress& peer) {
    const size_t group = next_group_++ % groups_.size();
    loop_of(group).post(
        [this, group, peer, socket = std::make_shared<Descriptor>(std::move(socket))] {
          groups_[group]->adopt(std::move(*socket), peer);
        });
  }

  void reload_security() {
    try {
      state_.replace(reload_());
    } catch (const Error& error) {
      return log_.message(std::string(error.what()) + "; the security settings stay as they were",
                          Log::Level::error);
    }
    log_.message("Reloaded the security settings", Log::Level::info);
    warn_if_open();
    for_each_connection(&Connection::check_security);
  }

  // The first signal drains the connections; a second stops at once.
  void stop() {
    if (std::exchange(is_stopping_, true)) return loop_.stop();
    log_.message("Stopping", Log::Level::info);
    notify_systemd("STOPPING=1");
    state_.metrics().last_heartbeat = Clock::time_point::min();
    announcers_.clear();
    listeners_.clear();
    drain_timer_.once(timeouts().drain);
    const auto drained = [this] {
      loop_.post([this] {
        if (++groups_drained_ == groups_.size()) loop_.stop();
      });
    };
    for (size_t i = 0; i < groups_.size(); ++i)
      loop_of(i).post([this, i, drained] { groups_[i]->drain(drained); });
  }

  // An idle server gives its memory back.
  void housekeeping() {
    if (!is_stopping_) state_.metrics().last_heartbeat = Clock::now();
    const bool is_idle = state_.budget().bytes_in_use() == 0;
    if (!std::exchange(was_idle_, is_idle) || !is_idle) return;
    state_.budget().pool().shrink_to(0);
    ::malloc_trim(0);
  }

  const Settings& settings_;
  const std::function<Security()>& reload_;
  Log& log_;
  ServerState state_;
  net::Loop loop_;
  std::deque<net::LoopThread> threads_;
  std::deque<net::SignalWatch> signals_;
  std::deque<net::Listener> listeners_;
  std::deque<net::Announcer> announcers_;
  std::optional<net::HttpServer> metrics_endpoint_;
  std::optional<RequestQueue> request_queue_;
  std::vector<std::unique_ptr<ConnectionGroup>> groups_;
  net::Timer housekeeping_{loop_, [this] { housekeeping(); }};
  net::Timer drain_timer_{loop_, [this] { loop_.stop(); }};
  size_t next_group_ = 0;
  size_t groups_drained_ = 0;
  bool is_stopping_ = false;
  bool has_lost_gpus_ = false;
  bool was_idle_ = false;
};

}  // namespace

void serve(const Settings& settings, const std::function<Security()>& reload, Log& log) {
  Server(settings, reload, log).run();
}

}  // namespace dragon::serve
