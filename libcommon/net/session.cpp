#include "net/session.h"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "base/error.h"
#include "base/timeouts.h"

namespace dragon::net {
namespace {

using protocol::ConnectionError;

// A server that rejects a client before the TLS handshake sends the reason in plain text. That is
// unauthenticated, so it is used only in an error message.
ConnectionError read_plain_refusal(std::string_view bytes) {
  protocol::ClientConnection connection({}, {});
  try {
    while (!bytes.empty()) {
      const size_t count = std::min(bytes.size(), connection.room().size());
      std::copy_n(bytes.begin(), count, connection.room().begin());
      bytes.remove_prefix(count);
      connection.received(count);
    }
  } catch (const ConnectionError& connection_error) {
    return connection_error;
  }
  return {ConnectionError::Kind::wrong_key, "the server does not use one"};
}

}  // namespace

Session::Session(Loop& loop, Route route, const protocol::Hello& hello, Listener& listener)
    : loop_(loop),
      route_(std::move(route)),
      listener_(listener),
      connection_(hello, Clock::now()),
      deadline_(loop,
                [this] {
                  const char* const what = ssh_       ? "no answer through ssh"
                                           : !dialer_ ? "connected, but no answer"
                                           : dialer_->is_looking_up()
                                               ? "no answer from the name service"
                                               : "no connection";
                  fail({ConnectionError::Kind::timed_out,
                        fmt::format("{} in {}", what, format_interval(route_.timeout))});
                }),
      ticker_(loop, [this] { tick(); }),
      ssh_start_(loop, [this] { start_ssh(); }) {
  if (route_.address.kind == Address::Kind::ssh) {
    ssh_start_.once({});
  } else {
    dialer_ = std::make_unique<Dialer>(
        loop, route_.address, route_.timeout,
        [this](Dialer::Outcome outcome) { connected(std::move(outcome)); });
  }
  deadline_.once(route_.timeout);
}

Session::~Session() = default;

void Session::request(protocol::RequestId id, TaskPtr task, std::vector<protocol::Packet> frames,
                      const std::function<void(u64 bytes)>& written) {
  if (is_closed_) return;
  connection_.expect(id, std::move(task));
  for (protocol::Packet& frame : frames) {
    const u64 bytes = protocol::size_of(frame);
    outbox_->send(std::move(frame), [this, bytes, written] {
      request_bytes_out_ += bytes;
      if (written && !is_closed_) written(bytes);
    });
  }
}

void Session::ping(SharedBytes payload) {
  connection_.ping(std::move(payload));
  send_output();
}

void Session::close() {
  if (std::exchange(is_closed_, true)) return;
  deadline_.stop();
  ticker_.stop();
  if (ucx_) ucx_->stop();
  if (!stream_) return;
  stream_->pause();
  outbox_->send_now(protocol::make_packet(protocol::FrameType::disconnect));
}

void Session::start_ssh() {
  if (is_closed_) return;
  try {
    ssh_.emplace(loop_, route_.address, route_.exports);
  } catch (const Error& error) {
    return fail({ConnectionError::Kind::unreachable, error.what()});
  }
  connected(ssh_->take_socket());
}

void Session::connected(Dialer::Outcome outcome) {
  if (is_closed_) return;
  if (auto* connection_error = std::get_if<ConnectionError>(&outcome))
    return fail(std::move(*connection_error));
  loop_.dispose(std::move(dialer_));
  connected_at_ = Clock::now();
  ::getpeername(std::get<Descriptor>(outcome).get(), server_.get(), &server_.size);
  try {
    stream_ = secure(make_socket_stream(loop_, std::get<Descriptor>(std::move(outcome))),
                     route_.key, Side::client);
  } catch (const Error& error) {
    return fail({ConnectionError::Kind::unreachable, error.what()});
  }
  outbox_.emplace(*stream_);
  stream_->read_into(*this);
  send_output();
}

void Session::on(protocol::Capabilities capabilities) {
  if (!transport_.name.empty()) return listener_.on(std::move(capabilities));
  const bool is_ucx_offered = capabilities.features.ucx;
  if (std::exchange(first_capabilities_, std::move(capabilities))) return;
  // Through ssh this time is mostly the login, not the link's latency.
  if (!ssh_) round_trip_ = (Clock::now() - connected_at_) / (route_.key ? 2 : 1);
  deadline_.stop();
  ticker_.every(ticks(Seconds(timeouts().ping) / 4));
  choose_transport(is_ucx_offered);
}

void Session::on(const protocol::UcxAddress& answer) {
  if (ucx_) ucx_->on(answer);
}

// UCX does not encrypt, so with a key it must have been asked for by name.
void Session::choose_transport(bool is_ucx_offered) {
  const bool is_possible = is_ucx_offered && !ssh_;
  if (route_.transport == Transport::ucx && !is_possible) {
    return open(ssh_ ? "UCX cannot be used with ssh"
                     : "the server does not offer UCX; start it with --transport ucx");
  }
  if (!is_possible || route_.transport == Transport::tcp ||
      (route_.transport == Transport::automatic && route_.key))
    return open("");
  try {
    ucx_ = std::make_unique<UcxDialer>(
        loop_, *outbox_, server_, [this](const std::string& failure) { open(failure); },
        [this](const std::string& cause) {
          fail({ConnectionError::Kind::closed, cause});
        });
  } catch (const Error& error) {
    open(error.what());
  }
}

void Session::open(const std::string& ucx_failure) {
  if (!ucx_failure.empty() && route_.transport == Transport::ucx)
    return fail({ConnectionError::Kind::no_ucx, ucx_failure});
  if (ucx_ && ucx_failure.empty()) {
    outbox_->send_now(protocol::make_packet(protocol::FrameType::ucx_start));
    outbox_->detach_bulk_to(ucx_->channel());
    connection_.expect_detached_bulk();
    transport_ = {"ucx", ucx_->channel().transports()};
  } else {
    if (ucx_) ucx_->stop();
    loop_.dispose(std::move(ucx_));
    transport_ = {route_.address.kind_name(), {}, ucx_failure};
  }
  listener_.on(std::exchange(first_capabilities_, {}).value());
}

void Session::receive_detached(std::span<u8> room) {
  stream_->pause();
  ucx_->channel().receive(room, nullptr, [this] {
    connection_.received_detached();
    stream_->read_into(*this);
  });
}

void Session::tick() {
  try {
    connection_.tick(Clock::now(), stream_->bytes_in(), request_bytes_out_);
  } catch (ConnectionError& connection_error) {
    return fail(std::move(connection_error));
  }
  send_output();
}

void Session::send_output() {
  for (protocol::Packet& packet : connection_.take_output()) {
    if (!is_closed_) outbox_->send_now(std::move(packet));
  }
}

void Session::received(size_t count) {
  protocol::ClientConnection::Event event;
  try {
    event = connection_.received(count);
  } catch (ConnectionError& connection_error) {
    return fail(std::move(connection_error));
  }
  if (const std::optional<std::span<u8>> room = connection_.detached_room())
    receive_detached(*room);
  send_output();
  std::visit([&](auto& kind) { on(std::move(kind)); }, event);
}

void Session::fail(ConnectionError connection_error) {
  if (is_closed_) return;
  close();
  listener_.on(std::move(connection_error));
}

ConnectionError Session::explain(const Ending& ending) {
  if (const std::string ssh_error = ssh_ ? ssh_->error_output() : ""; !ssh_error.empty())
    return {
        connection_.is_open() ? ConnectionError::Kind::closed : ConnectionError::Kind::unreachable,
        ssh_error};
  switch (ending.kind) {
    case Ending::Kind::not_tls:
      return read_plain_refusal(ending.detail);
    case Ending::Kind::wrong_key:
      return {ConnectionError::Kind::wrong_key, ending.detail};
    case Ending::Kind::broken:
      return {ConnectionError::Kind::broken, ending.detail};
    case Ending::Kind::closed:
      break;
  }
  if (stream_->bytes_in() != 0) return {ConnectionError::Kind::closed, ending.detail};
  return {ConnectionError::Kind::not_dragon, "it hung up without a word: " + ending.detail};
}

}  // namespace dragon::net
