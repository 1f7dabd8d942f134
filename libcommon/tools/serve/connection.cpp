#include "tools/serve/connection.h"

#include <fmt/core.h>

#include <utility>

#include "base/error.h"
#include "base/limits.h"
#include "base/random.h"
#include "base/timeouts.h"
#include "tools/serve/budget.h"

namespace dragon::serve {
namespace {

// What a peer must send or read within each timeout, while a transfer is under way.
constexpr u64 kProgressBytesMin = 64 * kKiB;
// The timeout for peers that hold memory, once another client has waited kMemoryWaitMax for some.
constexpr std::chrono::seconds kPeerTimeoutUnderPressure{1};
// Larger requests get restricted leases. One task of a serially hashed file stays below this.
constexpr u64 kOrdinaryRequestBytesMax = 12 * kMiB;

using protocol::ErrorCode;

// Counts the request's buffers, and three copies of its results: raw, encoded and as TLS records.
Budget::Cost cost_of(const protocol::ServerConnection::RequestHeader& header) {
  constexpr u64 kRequestBytes = 16 * kKiB;
  constexpr u64 kBytesPerSpecAndSpan = 1 * kKiB;
  Budget::Cost cost{header.buffers, kRequestBytes};
  if (header.request == nullptr) return {cost.buffers, limits::kPartBytes};
  const Task& task = header.request->task;
  cost.other_bytes += 3 * header.request->result_bytes_max;
  for (const Span& span : task.spans)
    cost.other_bytes +=
        span.file->path.size() + (task.recipe->specs.size() + 1) * kBytesPerSpecAndSpan;
  return cost;
}

}  // namespace

Clock::duration Connection::StallTimer::stalled_for(Clock::time_point now,
                                                    bool is_expected_to_progress, u64 bytes) {
  if (!is_expected_to_progress || !since_ || bytes - bytes_ >= kProgressBytesMin) {
    since_ = now;
    bytes_ = bytes;
  }
  return now - *since_;
}

Connection::Connection(const Context& context, std::unique_ptr<net::Stream> transport,
                       const net::SocketAddress& peer)
    : context_(context),
      peer_(peer),
      key_(context.state.security()->key),
      stream_(net::secure(std::move(transport), key_, net::Side::server)),
      active_stream_(stream_.get()),
      outbox_(*stream_),
      protocol_(context.state.budget().pool()) {}

void Connection::start() {
  if (!context_.state.security()->allows(peer_))
    return close_with_plain_text_error(ErrorCode::not_allowed,
                                       peer_.host() + " is not on the server's list");
  update_reading();
}

void Connection::tick(Clock::time_point now, bool is_under_pressure) {
  const Clock::duration peer_timeout = context_.state.peer_timeout();
  const bool holds_memory = lease_ || outbox_->bytes() != 0;
  const Clock::duration limit =
      is_under_pressure && holds_memory
          ? std::min<Clock::duration>(peer_timeout, kPeerTimeoutUnderPressure)
          : peer_timeout;
  if (send_stall_.stalled_for(now, outbox_->bytes() != 0, outbox_->bytes_out()) > limit) {
    log("dropped, as it does not read", Log::Level::warning);
    ++context_.state.metrics().peers_dropped;
    return close();
  }
  if (closes_at_) {
    // The linger time starts only once the final error has been sent.
    if (outbox_->bytes() != 0) closes_at_ = now + timeouts().linger;
    return now >= *closes_at_ ? close() : void();
  }
  if (!client_ && now - opened_at_ > peer_timeout)
    return close_with_error(ErrorCode::too_slow, "no HELLO came in time");
  if (receive_stall_.stalled_for(now, is_reading_ && protocol_.is_in_mid_message(),
                                 protocol_.progress()) > limit)
    return close_with_error(ErrorCode::too_slow, "a message came too slowly");
  if (is_under_pressure && protocol_.has_request() && !awaits_lease_ && !lease_->is_restricted() &&
      now - admitted_at_ > kPeerTimeoutUnderPressure) {
    client_->is_slow = true;
    return on(protocol_.defer_request());
  }
  if (idle_stall_.stalled_for(now, is_reading_ && unanswered_requests_ == 0, 0) > 3 * peer_timeout)
    return close_with_error(ErrorCode::too_slow, "the connection was idle", Log::Level::info);
  // The client's own pings may be stuck behind its requests.
  if (client_ && now - last_sent_ >= timeouts().ping && outbox_->bytes() == 0)
    send(protocol::make_packet(protocol::FrameType::ping));
}

void Connection::send_capabilities() {
  if (client_ && !closes_at_ && (is_gateway_ || context_.state.is_ready()))
    send(encode(context_.state.capabilities()));
}

void Connection::check_security() {
  const std::shared_ptr<const Security> security = context_.state.security();
  if (!security->allows(peer_))
    return close_with_error(ErrorCode::not_allowed,
                            peer_.host() + " is no longer on the server's list");
  const bool has_same_key = key_ && security->key ? *key_ == *security->key : key_ == security->key;
  if (!has_same_key) close_with_error(ErrorCode::wrong_key, "the server's key has changed");
}

void Connection::drain() {
  is_draining_ = true;
  if (awaits_lease_) {
    awaits_lease_ = false;
    lease_.reset();
    protocol_.skip_request();
    update_reading();
  }
  if (unanswered_requests_ == 0 && !lease_)
    close_with_error(ErrorCode::stopping, "the server is stopping", Log::Level::debug);
}

void Connection::close() {
  if (std::exchange(is_closed_, true)) return;
  active_stream_->pause();
  if (channel_) channel_->stop();
  if (slot_)
    log(fmt::format("left, after {}", format_bytes(static_cast<double>(bytes_hashed_))),
        Log::Level::info);
  protocol_.forget_request();
  lease_.reset();
  slot_.reset();
  context_.on_closed(*this);
}

std::span<u8> Connection::room() {
  thread_local std::array<u8, 64 * kKiB> discarded;
  return closes_at_ ? discarded : protocol_.room();
}

void Connection::received(size_t count) {
  if (closes_at_) return;
  idle_stall_.restart();
  try {
    protocol::ServerConnection::Event event = protocol_.received(count);
    std::visit([&](auto& kind) { on(kind); }, event);
    if (!protocol_.is_in_mid_message()) receive_stall_.restart();
    if (protocol_.detached_room()) update_reading();
  } catch (const protocol::WrongVersion&) {
    close_with_error(client_ ? ErrorCode::malformed : ErrorCode::wrong_version,
                     fmt::format("the server speaks version {}", protocol::kVersion));
  } catch (const protocol::NotDrgn& error) {
    constexpr u8 kTlsHandshake = 22;
    const bool is_tls = !key_ && !client_ && protocol_.first_byte() == kTlsHandshake;
    is_tls ? close_with_error(ErrorCode::wrong_key, "the server does not use one")
           : close_with_error(ErrorCode::malformed, error.what());
  } catch (const protocol::Malformed& error) {
    close_with_error(ErrorCode::malformed, error.what());
  }
}

void Connection::ended(const net::Ending& ending) {
  if (ending.kind == net::Ending::Kind::not_tls && !closes_at_)
    return close_with_plain_text_error(ErrorCode::wrong_key, "the server needs one");
  if (ending.kind == net::Ending::Kind::wrong_key)
    log("wrong key (" + ending.detail + ")", Log::Level::warning);
  if (ending.kind == net::Ending::Kind::broken) log(ending.detail, Log::Level::warning);
  if (ending.kind != net::Ending::Kind::closed) ++context_.state.metrics().peers_dropped;
  close();
}

void Connection::on(const protocol::Hello& hello) {
  if (hello.version < protocol::kVersion) throw protocol::WrongVersion("");
  if (!hello.is_probe) {
    slot_ = context_.state.take_slot(peer_.host(), hello.client);
    if (!slot_) {
      return close_with_error(ErrorCode::busy,
                              fmt::format("the server has all the clients that it takes, {}",
                                          context_.state.capabilities().clients_max));
    }
  }
  log(hello.is_probe ? "probing" : "connected",
      hello.is_probe ? Log::Level::debug : Log::Level::info);
  client_ = slot_ ? *slot_ : std::make_shared<Client>();
  client_->priority = hello.priority;
  is_gateway_ = hello.is_gateway;
  protocol_.welcome();
  send_capabilities();
}

void Connection::on(const protocol::ServerConnection::RequestHeader& header) {
  if (is_draining_) return protocol_.skip_request();
  const Budget::Cost cost = cost_of(header);
  if (protocol::Request* const request = header.request) {
    std::optional<protocol::ErrorMessage> refusal = validate(*request);
    if (!refusal && cost.total() > 2 * context_.state.budget().share_bytes())
      refusal = {ErrorCode::refused, "the request is too large for the server's memory",
                 request->id};
    if (refusal) {
      protocol_.skip_request();
      return on(*refusal);
    }
  }
  const auto granted = [&loop = context_.loop, weak = weak_from_this()] {
    loop.post([weak] {
      if (const auto self = weak.lock()) self->admit_if_granted();
    });
  };
  lease_ = std::make_shared<Budget::Lease>(
      context_.state.budget(), client_->account, cost,
      client_->is_slow || cost.total() > kOrdinaryRequestBytesMax, granted);
  awaits_lease_ = true;
  admit_if_granted();
}

std::optional<protocol::ErrorMessage> Connection::validate(protocol::Request& request) {
  if (request.task.requirements.bytes > context_.state.request_bytes_max())
    return {{ErrorCode::refused, "the request is too large", request.id}};
  if (!slot_ && (request.task.requirements.bytes > limits::kProbeRequestBytesMax ||
                 ++probe_requests_ > limits::kProbeRequestsPerDevice *
                                         context_.state.capabilities().devices.size())) {
    return {{ErrorCode::refused, "that is more than a probe may ask", request.id}};
  }
  const std::shared_ptr<const Security> security = context_.state.security();
  for (Span& span : request.task.spans) {
    if (span.inline_data) continue;
    const std::optional<size_t> export_bytes = security->export_holding(span.file->path);
    if (!export_bytes) return {{ErrorCode::not_exported, "a path is not exported", request.id}};
    File file = *span.file;
    file.operand_bytes = *export_bytes;
    span.file = std::make_shared<const File>(std::move(file));
  }
  return {};
}

void Connection::admit_if_granted() {
  if (is_closed_ || closes_at_ || !awaits_lease_) return;
  try {
    if (lease_->is_granted()) {
      awaits_lease_ = false;
      admitted_at_ = Clock::now();
      protocol_.admit();
    }
  } catch (const protocol::Malformed& error) {
    return close_with_error(ErrorCode::malformed, error.what());
  }
  update_reading();
}

void Connection::on(protocol::Request& request) {
  const protocol::RequestId id = request.id;
  LeasePtr lease = std::exchange(lease_, nullptr);
  bytes_hashed_ += request.task.bytes;
  if (request.data_bytes >= limits::kPartBytes)
    client_->is_slow = Clock::now() - admitted_at_ > kMemoryWaitMax;
  ++unanswered_requests_;
  if (request.task.recipe->specs.empty()) {
    const RequestQueue::Success nothing{
        request.device,
        request.task.recipe,
        {.spans = std::vector<SpanResult>(request.task.spans.size())}};
    request.task = {};
    return answer(id, nothing, lease);
  }
  // The reply holds the lease: the request uses its memory even if the connection closes.
  RequestQueue::Reply reply = [&loop = context_.loop, &metrics = context_.state.metrics(),
                               weak = weak_from_this(), id, lease, start = admitted_at_,
                               bytes = request.data_bytes](RequestQueue::Outcome outcome) {
    metrics.note_request(Clock::now() - start, bytes);
    if (std::holds_alternative<protocol::ErrorMessage>(outcome)) ++metrics.requests_failed;
    loop.post([weak, id, lease, outcome = std::move(outcome)] {
      if (const auto self = weak.lock()) self->answer(id, outcome, lease);
    });
  };
  context_.request_queue.submit(std::move(request), *client_, std::move(reply));
}

void Connection::answer(protocol::RequestId id, const RequestQueue::Outcome& outcome,
                        const LeasePtr& lease) {
  --unanswered_requests_;
  if (is_closed_ || closes_at_) return;
  const auto* success = std::get_if<RequestQueue::Success>(&outcome);
  protocol::Packet packet =
      success != nullptr ? protocol::encode_response(
                               id, success->device, *success->recipe, success->result,
                               success->result.processor_time + context_.loop.processor_lap())
                         : encode(std::get<protocol::ErrorMessage>(outcome));
  lease->shrink_to({0, 2 * protocol::size_of(packet)});
  send(std::move(packet), lease);
  if (is_draining_) drain();
}

void Connection::on(const protocol::ErrorMessage& refusal) {
  ++context_.state.metrics().requests_failed;
  lease_.reset();
  log(refusal.text,
      refusal.code == ErrorCode::not_exported ? Log::Level::info : Log::Level::warning);
  send(encode(refusal));
  if (is_draining_) drain();
}

void Connection::on(protocol::ServerConnection::Ping& ping) {
  const bool was_leased = ping.payload.bytes.size() > limits::kUnadmittedBytesMax;
  protocol::Packet pong =
      protocol::make_packet(protocol::FrameType::pong, {}, {std::move(ping.payload)});
  outbox_->send_now(std::move(pong), [this, lease = was_leased ? std::exchange(lease_, nullptr)
                                                               : nullptr] { update_reading(); });
  last_sent_ = Clock::now();
  update_reading();
  if (is_draining_) drain();
}

void Connection::on(protocol::ServerConnection::Goodbye /*goodbye*/) { close(); }

void Connection::on(const protocol::UcxAddress& client) {
  protocol::require(slot_ && ucx_state_ == UcxState::unasked &&
                        context_.state.ucx().is_open(*context_.state.security()),
                    "UCX was not offered, or is set up twice");
  ucx_state_ = UcxState::asked;
  const protocol::UcxToken token{random_number(), random_number()};
  try {
    channel_ = context_.state.ucx().accept(context_.loop, client.address, token,
                                           std::bind_front(&Connection::on_ucx_failure, this));
    send(encode(protocol::UcxAddress{channel_->address(), token}));
  } catch (const Error& error) {
    log(error.what(), Log::Level::info);
    send(encode(protocol::UcxAddress{.refusal = error.what()}));
  }
}

void Connection::on(protocol::ServerConnection::UcxStart /*start*/) {
  protocol::require(channel_ && ucx_state_ == UcxState::asked, "UCX has not been set up");
  ucx_state_ = UcxState::started;
  outbox_->detach_bulk_to(*channel_);
}

// Until UCX_START, the client can go on without it.
void Connection::on_ucx_failure(const std::string& cause) {
  log(cause, Log::Level::debug);
  ucx_state_ == UcxState::started ? close() : context_.loop.dispose(std::move(channel_));
}

void Connection::receive_detached(std::span<u8> room) {
  is_reading_channel_ = true;
  channel_->receive(room, protocol_.owner_of_room(), [this] {
    is_reading_channel_ = false;
    protocol_.received_detached();
    update_reading();
  });
}

void Connection::send(protocol::Packet packet, LeasePtr lease) {
  outbox_->send(std::move(packet), [this, lease = std::move(lease)] { update_reading(); });
  last_sent_ = Clock::now();
  update_reading();
}

void Connection::update_reading() {
  // Small frames take far more memory than their bytes, so they are counted too.
  constexpr size_t kUnreadFramesMax = 64;
  const bool is_backed_up =
      outbox_->bytes() > limits::kUnreadBytesMax || outbox_->frames() > kUnreadFramesMax;
  if (is_closed_) return;
  is_reading_ = closes_at_ || (!awaits_lease_ && !is_backed_up);
  const std::optional<std::span<u8>> detached =
      closes_at_ ? std::nullopt : protocol_.detached_room();
  if (is_reading_ && detached && !is_reading_channel_) receive_detached(*detached);
  const bool should_read = is_reading_ && !detached;
  if (std::exchange(is_reading_stream_, should_read) == should_read) return;
  should_read ? active_stream_->read_into(*this) : active_stream_->pause();
}

// close() with unread bytes sends a TCP reset, and the peer might never see the error. So linger
// briefly, discarding whatever it still sends.
void Connection::close_with_error(ErrorCode code, const std::string& text, Log::Level level) {
  if (is_closed_ || closes_at_) return;
  log((code == ErrorCode::wrong_key ? "dropped for its key: " : "dropped: ") + text, level);
  if (level >= Log::Level::warning) ++context_.state.metrics().peers_dropped;
  closes_at_ = Clock::now() + timeouts().linger;
  protocol_.forget_request();
  lease_.reset();
  slot_.reset();
  // No error can be sent in the middle of a TLS handshake.
  if (key_ && active_stream_ == stream_.get() && protocol_.progress() == 0) return close();
  outbox_->send(encode(protocol::ErrorMessage{code, text}),
                [this] { active_stream_->shut_down(); });
  update_reading();
}

void Connection::close_with_plain_text_error(ErrorCode code, const std::string& text) {
  active_stream_ = &stream_->transport();
  outbox_.emplace(*active_stream_);
  is_reading_stream_ = false;
  close_with_error(code, text);
}

void Connection::log(const std::string& text, Log::Level level) const {
  context_.state.log_about_peer(peer_.text(), text, level);
}

}  // namespace dragon::serve
