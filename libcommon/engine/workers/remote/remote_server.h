// One server: its devices as workers, the connections to it, and reconnection after it is lost. It
// belongs to its event loop's thread, but the engine's thread calls the workers' submit().
#pragma once

#include <map>

#include "engine/workers/remote/remote_connection.h"
#include "net/backoff.h"

namespace dragon::remote {

// Tells the engine whether any server may be about to join. Any thread may use it.
class Search {
 public:
  explicit Search(WorkerEvents& events) : events_(events) {}

  void begin() {
    const std::lock_guard lock(mutex_);
    if (under_way_++ == 0) events_.post(event::SearchBegan{WorkerKind::remote});
  }
  void end() {
    const std::lock_guard lock(mutex_);
    if (--under_way_ == 0)
      events_.post(event::SearchEnded{WorkerKind::remote, "no server can be used"});
  }

 private:
  WorkerEvents& events_;
  std::mutex mutex_;
  size_t under_way_ = 0;
};

class RemoteServer {
 public:
  struct Setup {
    RemoteSettings server;
    std::vector<net::Loop*> loops;  // One per connection. This object runs on the first.
    double threads_for_lz4;         // Per connection, as is the next.
    u64 unsent_bytes_max;
    RequestBuilderPool& builders;
    Search& search;
    WorkerEvents& events;
  };

  // On any thread. It begins a search.
  explicit RemoteServer(Setup setup);
  RemoteServer(const RemoteServer&) = delete;
  RemoteServer& operator=(const RemoteServer&) = delete;
  ~RemoteServer();

  net::Loop& loop() const { return *setup_.loops.front(); }
  void connect();
  // Must be called before the loops stop.
  void stop();

 private:
  class Device;

  struct Slot {
    std::shared_ptr<RemoteConnection> connection;
    bool is_open = false;
    u64 bytes = 0;
  };

  void open_connection();
  void submit(Device& device, const TaskPtr& task);
  void handle(size_t index, RemoteConnection::Opened& opened);
  void handle(size_t index, RemoteConnection::Done& done);
  void handle(size_t index, RemoteConnection::Unshared& unshared);
  void handle(size_t index, protocol::ConnectionError& connection_error);
  void explain_if_empty(const protocol::Capabilities& capabilities);
  void check_shares(const protocol::Capabilities& capabilities);
  void update_devices(const RemoteConnection::Opened& opened);
  // Why a gateway may not offer a device. Empty if it may.
  std::string rejection_reason(const std::vector<u64>& route) const;
  void close_connections();
  void set_searching(bool is_searching);
  void warn_once(bool& was_warned, std::string text);

  Setup setup_;
  protocol::Hello hello_;
  std::map<protocol::DeviceId, std::unique_ptr<Device>> devices_;
  std::vector<Slot> slots_;
  u64 generation_ = 0;  // Events from connections of an earlier generation are ignored.
  net::Backoff backoff_;
  std::unique_ptr<net::Timer> retry_;
  Clock::time_point opened_at_;
  bool is_stopped_ = false;
  bool is_searching_ = false;
  bool warned_of_emptiness_ = false;
  bool warned_of_exports_ = false;
  bool warned_of_reference_ = false;
};

}  // namespace dragon::remote
