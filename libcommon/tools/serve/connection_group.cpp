#include "tools/serve/connection_group.h"

#include <algorithm>

#include "base/error.h"
#include "base/timeouts.h"

namespace dragon::serve {

ConnectionGroup::ConnectionGroup(net::Loop& loop, ServerState& state, RequestQueue& request_queue,
                                 size_t unadmitted_max)
    : context_{loop, state, request_queue, [this](Connection& connection) { forget(connection); }},
      unadmitted_max_(unadmitted_max),
      ticker_(loop, [this] { tick(); }) {
  ticker_.every(kTick);
}

// At the limit, a new connection evicts the oldest unadmitted one, so silent peers block no client.
void ConnectionGroup::adopt(Descriptor socket, const net::SocketAddress& peer) {
  if (is_draining_) return;
  const auto is_unadmitted = std::mem_fn(&Connection::is_unadmitted);
  if (static_cast<size_t>(std::ranges::count_if(connections_, is_unadmitted)) >= unadmitted_max_)
    (*std::ranges::find_if(connections_, is_unadmitted))->close();
  try {
    connections_.push_back(std::make_shared<Connection>(
        context_, net::make_socket_stream(context_.loop, std::move(socket)), peer));
  } catch (const Error& error) {
    return context_.state.log_about_peer(peer.text(), error.what(), Log::Level::error);
  }
  connections_.back()->start();
}

void ConnectionGroup::adopt_standard_streams(std::function<void()> done) {
  on_drained_ = std::move(done);
  connections_.push_back(std::make_shared<Connection>(
      context_, net::make_standard_stream(context_.loop), net::SocketAddress()));
  connections_.back()->start();
}

// The action may close a connection, which takes it off the list.
void ConnectionGroup::for_each(void (Connection::*action)()) {
  for (const auto& connection : std::vector(connections_.begin(), connections_.end()))
    std::invoke(action, connection);
}

void ConnectionGroup::drain(std::function<void()> done) {
  is_draining_ = true;
  if (connections_.empty()) return done();
  on_drained_ = std::move(done);
  for_each(&Connection::drain);
}

void ConnectionGroup::forget(Connection& connection) {
  context_.loop.post([keep_alive = connection.shared_from_this()] {});
  connections_.remove(connection.shared_from_this());
  if (connections_.empty() && on_drained_) std::exchange(on_drained_, nullptr)();
}

void ConnectionGroup::tick() {
  const Clock::time_point now = Clock::now();
  const bool is_under_pressure = context_.state.budget().is_under_pressure(now);
  for (const auto& connection : std::vector(connections_.begin(), connections_.end()))
    connection->tick(now, is_under_pressure);
}

}  // namespace dragon::serve
