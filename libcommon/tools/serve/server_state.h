// What the connections of a server share, whichever loop they are on. Any thread may use it.
#pragma once

#include <atomic>
#include <map>

#include "protocol/messages.h"
#include "tools/serve/budget.h"
#include "tools/serve/server_metrics.h"
#include "tools/serve/ucx_offer.h"

namespace dragon::serve {

// One client's state, shared by all its connections.
struct Client {
  Budget::AccountPtr account = std::make_shared<Budget::Account>();
  std::atomic<bool> is_slow = false;  // Its last large request took long to arrive.
  std::atomic<protocol::Priority> priority = protocol::Priority::normal;
  u64 finish_tag = 0;  // For fair queuing in RequestQueue.
};

class ServerState {
 public:
  // Counts one connection against the client's limit and --max-clients, until it is destroyed.
  using ClientSlot = std::shared_ptr<const std::shared_ptr<Client>>;

  ServerState(const Settings& settings, u64 request_memory_bytes, Log& log);

  Budget& budget() { return budget_; }
  const UcxOffer& ucx() const { return ucx_; }
  Clock::duration peer_timeout() const { return peer_timeout_; }
  u64 request_bytes_max() const;

  std::shared_ptr<const Security> security() const;
  void replace(Security security);

  // Null if the server is full, or the client has all the connections that it may have.
  ClientSlot take_slot(const std::string& host, u64 number);

  protocol::Capabilities capabilities() const;
  void publish(std::vector<protocol::DeviceStatus> devices, std::vector<std::string> warnings);

  // Until the workers have started, only gateways are sent CAPABILITIES.
  bool is_ready() const { return is_ready_; }
  void become_ready() { is_ready_ = true; }
  ServerMetrics& metrics() { return metrics_; }

  // Rate-limited, so that peers cannot flood the log.
  void log_about_peer(const std::string& peer, const std::string& text, Log::Level level);

 private:
  struct ClientSlots {
    std::shared_ptr<Client> client = std::make_shared<Client>();
    unsigned taken = 0;
  };

  Budget budget_;
  UcxOffer ucx_;
  Clock::duration peer_timeout_;
  unsigned clients_max_;
  Log& log_;
  Log::Level log_level_;
  std::atomic<bool> is_ready_ = false;
  ServerMetrics metrics_;

  mutable std::mutex mutex_;
  std::shared_ptr<const Security> security_;
  std::map<std::pair<std::string, u64>, ClientSlots> clients_;
  protocol::Capabilities capabilities_;
  // Each line advances this time. Lines are dropped while it is over a burst's worth ahead of now.
  Clock::time_point log_debt_;
  u64 lines_left_out_ = 0;
};

}  // namespace dragon::serve
