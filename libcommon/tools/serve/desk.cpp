#include "tools/serve/desk.h"

#include <algorithm>

#include "base/error.h"

namespace dragon::server {

Desk::Desk(net::Loop& loop, Hub& hub, Dispatcher& dispatcher, size_t strangers_max)
    : around_{loop, hub, dispatcher, [this](Connection& connection) { forget(connection); }},
      strangers_max_(strangers_max),
      ticker_(loop, [this] { tick(); }) {
  ticker_.every(limits::kTick);
}

// Peers that say nothing cannot lock anyone out, since each newcomer pushes out the oldest of them.
void Desk::adopt(Descriptor socket, const net::SocketAddress& peer) {
  if (is_draining_) return;
  const auto is_stranger = std::mem_fn(&Connection::is_stranger);
  if (static_cast<size_t>(std::ranges::count_if(connections_, is_stranger)) >= strangers_max_)
    (*std::ranges::find_if(connections_, is_stranger))->close();
  try {
    connections_.push_back(std::make_shared<Connection>(
        around_, net::make_socket_stream(around_.loop, std::move(socket)), peer));
  } catch (const Error& error) {
    return around_.hub.log_about_peer(peer.text(), error.what(), Log::Level::error);
  }
  connections_.back()->start();
}

void Desk::adopt_standard_streams(std::function<void()> done) {
  on_drained_ = std::move(done);
  connections_.push_back(std::make_shared<Connection>(
      around_, net::make_standard_stream(around_.loop), net::SocketAddress()));
  connections_.back()->start();
}

// The action may close a connection, which takes it off the list.
void Desk::for_each(void (Connection::*action)()) {
  for (const auto& connection : std::vector(connections_.begin(), connections_.end()))
    std::invoke(action, connection);
}

void Desk::drain(std::function<void()> done) {
  is_draining_ = true;
  if (connections_.empty()) return done();
  on_drained_ = std::move(done);
  for_each(&Connection::drain);
}

void Desk::forget(Connection& connection) {
  around_.loop.post([doomed = connection.shared_from_this()] {});
  connections_.remove(connection.shared_from_this());
  if (connections_.empty() && on_drained_) std::exchange(on_drained_, nullptr)();
}

void Desk::tick() {
  const Clock::time_point now = Clock::now();
  const bool is_under_pressure = around_.hub.budget().is_under_pressure(now);
  for (const auto& connection : std::vector(connections_.begin(), connections_.end()))
    connection->tick(now, is_under_pressure);
}

}  // namespace dragon::server
