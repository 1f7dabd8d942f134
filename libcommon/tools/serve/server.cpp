#include "tools/serve/server.h"

#include <fmt/core.h>
#include <malloc.h>

#include <algorithm>
#include <csignal>
#include <deque>

#include "base/error.h"
#include "base/timeouts.h"
#include "tools/serve/desk.h"
#include "tools/serve/monitor.h"
#include "tools/serve/systemd.h"

namespace dragon::server {
namespace {

// The GPUs' pinned rings get a quarter of --memory, and requests the rest.
WorkerSettings with_ring_share(WorkerSettings settings) {
  settings.memory_bytes /= 4;
  return settings;
}

// Their loops take no more than an eighth of the descriptors.
size_t desks_for(const Settings& settings) {
  const size_t affordable = settings.workers.descriptors_max / 8 / limits::kDescriptorsPerLoop;
  const size_t useful = settings.is_on_stdio ? 1 : settings.workers.threads / 2;
  return std::clamp<size_t>(std::min(useful, affordable), 1, limits::kConnectionsMax);
}

// The main loop listens, dispatches, and has the first desk. Each further desk has a thread.
class Server {
 public:
  Server(const Settings& settings, const std::function<Security()>& reload, Log& log)
      : settings_(settings),
        reload_(reload),
        log_(log),
        hub_(settings, settings.workers.memory_bytes / 4 * 3, log) {
    for (const int signal : {SIGTERM, SIGINT})
      signals_.emplace_back(loop_, signal, [this] { stop(); });
    signals_.emplace_back(loop_, SIGHUP, [this] { reload_security(); });
    for (const net::Address& address : settings.addresses) listeners_.emplace_back(loop_, address);
    if (settings.metrics) monitor_.emplace(*settings.metrics, hub_);
    if (settings.announcement_port) announce(*settings.announcement_port);
    dispatcher_.emplace(loop_, with_ring_share(settings.workers), hub_, log,
                        [this] { devices_changed(); });

    const size_t count = desks_for(settings);
    // Strangers must not use up the descriptors that clients and files need.
    const size_t strangers_max =
        std::min(limits::kStrangersMax, settings.workers.descriptors_max / 4);
    desks_.resize(count);
    while (threads_.size() + 1 < count) {
      threads_.emplace_back([this](const std::string& error) {
        loop_.post([error] { throw Error("serving", error); });
      });
    }
    for (size_t i = 0; i < count; ++i) {
      call_at_desk(i, [&] {
        desks_[i] = std::make_unique<Desk>(loop_of(i), hub_, *dispatcher_,
                                           std::max<size_t>(4, strangers_max / count));
      });
    }
    housekeeping_.every(std::chrono::seconds(1));
    if (settings.workers.has_servers()) start_accepting();
  }
  Server(const Server&) = delete;
  Server& operator=(const Server&) = delete;

  // Once every connection is closed, no lease waits, and so no loop posts to another.
  ~Server() {
    for (size_t i = 0; i < desks_.size(); ++i) {
      call_at_desk(i, [&] {
        desks_[i]->for_each(&Connection::close);
        desks_[i].reset();
      });
    }
    dispatcher_.reset();
  }

  void run() {
    if (settings_.is_on_stdio) desks_[0]->adopt_standard_streams([this] { loop_.stop(); });
    loop_.run();
  }

 private:
  net::Loop& loop_of(size_t desk) { return desk == 0 ? loop_ : threads_[desk - 1].loop(); }

  void call_at_desk(size_t desk, const net::Loop::Action& action) {
    desk == 0 ? action() : threads_[desk - 1].call(action);
  }

  void tell_connections(void (Connection::*action)()) {
    for (size_t i = 0; i < desks_.size(); ++i)
      loop_of(i).post([this, i, action] { desks_[i]->for_each(action); });
  }

  void devices_changed() {
    const bool was_ready = hub_.is_ready();
    hub_.become_ready();
    tell_connections(&Connection::send_capabilities);
    if (was_ready || is_stopping_) return;
    hub_.vitals().last_sign_of_life = Clock::now();
    for (const wire::DeviceStatus& device : hub_.capabilities().devices)
      log_.message("Offering " + device.name, Log::Level::info);
    warn_if_open();
    start_accepting();
    if (monitor_) log_.message("Metrics on " + monitor_->address(), Log::Level::info);
    for (const net::Listener& listener : listeners_)
      log_.message("Listening on " + listener.text(), Log::Level::info);
    notify_systemd("READY=1");
  }

  void start_accepting() {
    for (net::Listener& listener : listeners_) {
      listener.start([this](Descriptor socket, const net::SocketAddress& peer) {
        hand_over(std::move(socket), peer);
      });
    }
  }

  void announce(u16 port) {
    const auto is_allowed = [this](const net::SocketAddress& peer) {
      return hub_.is_ready() && hub_.security()->allows(peer);
    };
    for (const net::Listener& listener : listeners_) {
      if (net::Announcer::can_announce(listener.bound()))
        announcers_.emplace_back(loop_, port, listener.bound(), settings_.number, is_allowed);
    }
    if (announcers_.empty())
      throw UsageError("--announce", "discovery is over IPv4; --bind to such an address, or to ::");
  }

  void warn_if_open() {
    const std::shared_ptr<const Security> security = hub_.security();
    for (const net::Listener& listener : listeners_) {
      if (listener.bound().is_loopback() || security->key || !security->allowed.empty()) continue;
      log_.message(
          listener.text(),
          "anyone who can reach this address may use the server; give --key-file or --allow");
    }
  }

  void hand_over(Descriptor socket, const net::SocketAddress& peer) {
    const size_t desk = next_desk_++ % desks_.size();
    loop_of(desk).post(
        [this, desk, peer, socket = std::make_shared<Descriptor>(std::move(socket))] {
          desks_[desk]->adopt(std::move(*socket), peer);
        });
  }

  void reload_security() {
    try {
      hub_.replace(reload_());
    } catch (const Error& error) {
      return log_.message(std::string(error.what()) + "; the security settings stay as they were",
                          Log::Level::error);
    }
    log_.message("Reloaded the security settings", Log::Level::info);
    warn_if_open();
    tell_connections(&Connection::check_security);
  }

  // A second signal does not wait.
  void stop() {
    if (std::exchange(is_stopping_, true)) return loop_.stop();
    log_.message("Stopping", Log::Level::info);
    notify_systemd("STOPPING=1");
    hub_.vitals().last_sign_of_life = Clock::time_point::min();
    announcers_.clear();
    listeners_.clear();
    last_call_.once(timeouts().drain);
    const auto drained = [this] {
      loop_.post([this] {
        if (++desks_drained_ == desks_.size()) loop_.stop();
      });
    };
    for (size_t i = 0; i < desks_.size(); ++i)
      loop_of(i).post([this, i, drained] { desks_[i]->drain(drained); });
  }

  // An idle server gives its memory back.
  void keep_house() {
    if (!is_stopping_) hub_.vitals().last_sign_of_life = Clock::now();
    const bool is_idle = hub_.budget().bytes_in_use() == 0;
    if (!std::exchange(was_idle_, is_idle) || !is_idle) return;
    hub_.budget().pool().shrink_to(0);
    ::malloc_trim(0);
  }

  const Settings& settings_;
  const std::function<Security()>& reload_;
  Log& log_;
  Hub hub_;
  net::Loop loop_;
  std::deque<net::LoopThread> threads_;
  std::deque<net::SignalWatch> signals_;
  std::deque<net::Listener> listeners_;
  std::deque<net::Announcer> announcers_;
  std::optional<Monitor> monitor_;
  std::optional<Dispatcher> dispatcher_;
  std::vector<std::unique_ptr<Desk>> desks_;
  net::Timer housekeeping_{loop_, [this] { keep_house(); }};
  net::Timer last_call_{loop_, [this] { loop_.stop(); }};
  size_t next_desk_ = 0;
  size_t desks_drained_ = 0;
  bool is_stopping_ = false;
  bool was_idle_ = false;
};

}  // namespace

void serve(const Settings& settings, const std::function<Security()>& reload, Log& log) {
  Server(settings, reload, log).run();
}

}  // namespace dragon::server
