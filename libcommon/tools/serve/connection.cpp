#include "tools/serve/connection.h"

#include <fmt/core.h>

#include <utility>

#include "base/timeouts.h"

namespace dragon::server {
namespace {

using wire::ErrorCode;

// A request exists as a task, as results, as a response and perhaps as TLS records.
Budget::Cost cost_of(const wire::ServerConnection::Announcement& announcement) {
  constexpr u64 kRequestBytes = 16 * kKiB;
  constexpr u64 kBytesForEachMeasureOfASpan = 1 * kKiB;
  Budget::Cost cost{announcement.buffers, kRequestBytes};
  if (announcement.request == nullptr) return {cost.buffers, limits::kPartBytes};
  const Task& task = announcement.request->task;
  cost.other_bytes += 3 * announcement.request->result_bytes_max;
  for (const Span& span : task.spans)
    cost.other_bytes +=
        span.file->path.size() + (task.recipe->measures.size() + 1) * kBytesForEachMeasureOfASpan;
  return cost;
}

}  // namespace

Clock::duration Connection::Pace::stalled_for(Clock::time_point now, bool is_obliged, u64 bytes) {
  if (!is_obliged || !since_ || bytes - bytes_ >= limits::kPaceBytes) {
    since_ = now;
    bytes_ = bytes;
  }
  return now - *since_;
}

Connection::Connection(const Surroundings& around, std::unique_ptr<net::Stream> transport,
                       const net::SocketAddress& peer)
    : around_(around),
      peer_(peer),
      key_(around.hub.security()->key),
      stream_(net::secure(std::move(transport), key_, net::Side::server)),
      speaking_(stream_.get()),
      outbox_(*stream_),
      protocol_(around.hub.budget().pool()) {}

void Connection::start() {
  if (!around_.hub.security()->allows(peer_))
    return see_off_in_plain_text(ErrorCode::not_allowed,
                                 peer_.host() + " is not on the server's list");
  update_reading();
}

void Connection::tick(Clock::time_point now, bool is_under_pressure) {
  const Clock::duration patience = around_.hub.patience();
  const bool holds_memory = lease_ || outbox_->bytes() != 0;
  const Clock::duration limit =
      is_under_pressure && holds_memory
          ? std::min<Clock::duration>(patience, limits::kPatienceUnderPressure)
          : patience;
  if (taking_.stalled_for(now, outbox_->bytes() != 0, speaking_->bytes_out()) > limit) {
    log("dropped, as it does not read", Log::Level::warning);
    ++around_.hub.vitals().peers_dropped;
    return close();
  }
  if (leaves_at_) {
    // The time to read the last words starts when they have gone out.
    if (outbox_->bytes() != 0) leaves_at_ = now + timeouts().linger;
    return now >= *leaves_at_ ? close() : void();
  }
  if (!client_ && now - opened_at_ > patience)
    return see_off(ErrorCode::too_slow, "no HELLO came in time");
  if (sending_.stalled_for(now, is_reading_ && protocol_.is_in_mid_message(),
                           protocol_.progress()) > limit)
    return see_off(ErrorCode::too_slow, "a message came too slowly");
  if (is_under_pressure && protocol_.has_request() && !awaits_lease_ && !lease_->is_confined() &&
      now - admitted_at_ > limits::kPatienceUnderPressure) {
    client_->is_slow = true;
    return on(protocol_.put_off_request());
  }
  if (idling_.stalled_for(now, is_reading_ && in_hand_ == 0, 0) > 3 * patience)
    return see_off(ErrorCode::too_slow, "the connection was idle", Log::Level::info);
  // The client's own pings may be stuck behind its requests.
  if (client_ && now - last_sent_ >= timeouts().ping && outbox_->bytes() == 0)
    send(wire::make_packet(wire::FrameType::ping));
}

void Connection::send_capabilities() {
  if (client_ && !leaves_at_ && (is_gateway_ || around_.hub.is_ready()))
    send(encode(around_.hub.capabilities()));
}

void Connection::check_security() {
  const std::shared_ptr<const Security> security = around_.hub.security();
  if (!security->allows(peer_))
    return see_off(ErrorCode::not_allowed, peer_.host() + " is no longer on the server's list");
  const bool has_same_key = key_ && security->key ? *key_ == *security->key : key_ == security->key;
  if (!has_same_key) see_off(ErrorCode::wrong_key, "the server's key has changed");
}

void Connection::drain() {
  is_draining_ = true;
  if (awaits_lease_) {
    awaits_lease_ = false;
    lease_.reset();
    protocol_.pass_over();
    update_reading();
  }
  if (in_hand_ == 0 && !lease_)
    see_off(ErrorCode::stopping, "the server is stopping", Log::Level::debug);
}

void Connection::close() {
  if (std::exchange(is_closed_, true)) return;
  speaking_->pause();
  if (seat_)
    log(fmt::format("left, after {}", format_bytes(static_cast<double>(bytes_hashed_))),
        Log::Level::info);
  protocol_.forget_request();
  lease_.reset();
  seat_.reset();
  around_.on_closed(*this);
}

std::span<u8> Connection::room() {
  thread_local std::array<u8, 64 * kKiB> discarded;
  return leaves_at_ ? discarded : protocol_.room();
}

void Connection::received(size_t count) {
  if (leaves_at_) return;
  idling_.restart();
  try {
    wire::ServerConnection::Event event = protocol_.received(count);
    std::visit([&](auto& kind) { on(kind); }, event);
    if (!protocol_.is_in_mid_message()) sending_.restart();
  } catch (const wire::WrongVersion&) {
    see_off(client_ ? ErrorCode::malformed : ErrorCode::wrong_version,
            fmt::format("the server speaks version {}", wire::kVersion));
  } catch (const wire::NotDrgn& error) {
    constexpr u8 kTlsHandshake = 22;
    const bool is_tls = !key_ && !client_ && protocol_.first_byte() == kTlsHandshake;
    is_tls ? see_off(ErrorCode::wrong_key, "the server does not use one")
           : see_off(ErrorCode::malformed, error.what());
  } catch (const wire::Malformed& error) {
    see_off(ErrorCode::malformed, error.what());
  }
}

void Connection::ended(const net::Ending& ending) {
  if (ending.kind == net::Ending::Kind::not_tls && !leaves_at_)
    return see_off_in_plain_text(ErrorCode::wrong_key, "the server needs one");
  if (ending.kind == net::Ending::Kind::wrong_key)
    log("wrong key (" + ending.detail + ")", Log::Level::warning);
  if (ending.kind == net::Ending::Kind::broken) log(ending.detail, Log::Level::warning);
  if (ending.kind != net::Ending::Kind::closed) ++around_.hub.vitals().peers_dropped;
  close();
}

void Connection::on(const wire::Hello& hello) {
  if (hello.version < wire::kVersion) throw wire::WrongVersion("");
  if (!hello.is_probe) {
    seat_ = around_.hub.take_seat(peer_.host(), hello.client);
    if (!seat_) {
      return see_off(ErrorCode::busy,
                     fmt::format("the server has all the clients that it takes, {}",
                                 around_.hub.capabilities().clients_max));
    }
  }
  log(hello.is_probe ? "probing" : "connected",
      hello.is_probe ? Log::Level::debug : Log::Level::info);
  client_ = seat_ ? *seat_ : std::make_shared<Client>();
  client_->priority = hello.priority;
  is_gateway_ = hello.is_gateway;
  protocol_.welcome();
  send_capabilities();
}

void Connection::on(const wire::ServerConnection::Announcement& announcement) {
  if (is_draining_) return protocol_.pass_over();
  const Budget::Cost cost = cost_of(announcement);
  if (wire::Request* const request = announcement.request) {
    std::optional<wire::ErrorMessage> refusal = examine(*request);
    if (!refusal && cost.total() > 2 * around_.hub.budget().share_bytes())
      refusal = {ErrorCode::refused, "the request is too large for the server's memory",
                 request->id};
    if (refusal) {
      protocol_.pass_over();
      return on(*refusal);
    }
  }
  const auto granted = [&loop = around_.loop, weak = weak_from_this()] {
    loop.post([weak] {
      if (const auto self = weak.lock()) self->admit_if_granted();
    });
  };
  lease_ = std::make_shared<Budget::Lease>(
      around_.hub.budget(), client_->account, cost,
      client_->is_slow || cost.total() > limits::kOrdinaryRequestBytesMax, granted);
  awaits_lease_ = true;
  admit_if_granted();
}

std::optional<wire::ErrorMessage> Connection::examine(wire::Request& request) {
  if (request.task.demands.bytes > around_.hub.request_bytes_max())
    return {{ErrorCode::refused, "the request is too large", request.id}};
  if (!seat_ && (request.task.demands.bytes > limits::kProbeRequestBytesMax ||
                 ++probe_requests_ >
                     limits::kProbeRequestsPerDevice * around_.hub.capabilities().devices.size())) {
    return {{ErrorCode::refused, "that is more than a probe may ask", request.id}};
  }
  const std::shared_ptr<const Security> security = around_.hub.security();
  for (Span& span : request.task.spans) {
    if (span.carried) continue;
    const std::optional<size_t> export_bytes = security->export_holding(span.file->path);
    if (!export_bytes) return {{ErrorCode::not_exported, "a path is not exported", request.id}};
    File file = *span.file;
    file.operand_bytes = *export_bytes;
    span.file = std::make_shared<const File>(std::move(file));
  }
  return {};
}

void Connection::admit_if_granted() {
  if (is_closed_ || leaves_at_ || !awaits_lease_) return;
  try {
    if (lease_->is_granted()) {
      awaits_lease_ = false;
      admitted_at_ = Clock::now();
      protocol_.admit();
    }
  } catch (const wire::Malformed& error) {
    return see_off(ErrorCode::malformed, error.what());
  }
  update_reading();
}

void Connection::on(wire::Request& request) {
  const wire::RequestId id = request.id;
  LeasePtr lease = std::exchange(lease_, nullptr);
  bytes_hashed_ += request.task.bytes;
  if (request.data_bytes >= limits::kPartBytes)
    client_->is_slow = Clock::now() - admitted_at_ > limits::kMemoryWaitMax;
  ++in_hand_;
  if (request.task.recipe->measures.empty()) {
    const Dispatcher::Success nothing{
        request.device,
        request.task.recipe,
        {.spans = std::vector<SpanResult>(request.task.spans.size())}};
    request.task = {};
    return answer(id, nothing, lease);
  }
  // The lease goes with the request, whose memory is taken whether or not anyone waits for it.
  Dispatcher::Reply reply = [&loop = around_.loop, &vitals = around_.hub.vitals(),
                             weak = weak_from_this(), id, lease, start = admitted_at_,
                             bytes = request.data_bytes](Dispatcher::Outcome outcome) {
    vitals.note_request(Clock::now() - start, bytes);
    if (std::holds_alternative<wire::ErrorMessage>(outcome)) ++vitals.requests_failed;
    loop.post([weak, id, lease, outcome = std::move(outcome)] {
      if (const auto self = weak.lock()) self->answer(id, outcome, lease);
    });
  };
  Dispatcher& dispatcher = around_.dispatcher;
  dispatcher.loop().post([&dispatcher, request = std::move(request), client = client_,
                          reply = std::move(reply)]() mutable {
    dispatcher.submit(std::move(request), *client, std::move(reply));
  });
}

void Connection::answer(wire::RequestId id, const Dispatcher::Outcome& outcome,
                        const LeasePtr& lease) {
  --in_hand_;
  if (is_closed_ || leaves_at_) return;
  const auto* success = std::get_if<Dispatcher::Success>(&outcome);
  wire::Packet packet =
      success != nullptr
          ? wire::encode_response(id, success->device, *success->recipe, success->result,
                                  success->result.processor_time + around_.loop.processor_lap())
          : encode(std::get<wire::ErrorMessage>(outcome));
  lease->shrink_to({0, 2 * wire::size_of(packet)});
  send(std::move(packet), lease);
  if (is_draining_) drain();
}

void Connection::on(const wire::ErrorMessage& refusal) {
  ++around_.hub.vitals().requests_failed;
  lease_.reset();
  log(refusal.text,
      refusal.code == ErrorCode::not_exported ? Log::Level::info : Log::Level::warning);
  send(encode(refusal));
  if (is_draining_) drain();
}

void Connection::on(wire::ServerConnection::Ping& ping) {
  const bool was_leased = ping.payload.bytes.size() > limits::kStrangerBytesMax;
  wire::Packet pong = wire::make_packet(wire::FrameType::pong, {}, {std::move(ping.payload)});
  outbox_->send_now(std::move(pong), [this, lease = was_leased ? std::exchange(lease_, nullptr)
                                                               : nullptr] { update_reading(); });
  last_sent_ = Clock::now();
  update_reading();
  if (is_draining_) drain();
}

void Connection::on(wire::ServerConnection::Goodbye /*goodbye*/) { close(); }

void Connection::send(wire::Packet packet, LeasePtr lease) {
  outbox_->send(std::move(packet), [this, lease = std::move(lease)] { update_reading(); });
  last_sent_ = Clock::now();
  update_reading();
}

void Connection::update_reading() {
  // Small frames take far more memory than their bytes, so they are counted too.
  constexpr size_t kUnreadFramesMax = 64;
  const bool is_backed_up =
      outbox_->bytes() > limits::kUnreadBytesMax || outbox_->frames() > kUnreadFramesMax;
  const bool should_read = leaves_at_ || (!awaits_lease_ && !is_backed_up);
  if (is_closed_ || std::exchange(is_reading_, should_read) == should_read) return;
  should_read ? speaking_->read_into(*this) : speaking_->pause();
}

// Closing a socket with unread bytes resets it, and the peer might never see why. So whatever it
// still sends is thrown away for a moment.
void Connection::see_off(ErrorCode code, const std::string& text, Log::Level level) {
  if (is_closed_ || leaves_at_) return;
  log((code == ErrorCode::wrong_key ? "dropped for its key: " : "dropped: ") + text, level);
  if (level >= Log::Level::warning) ++around_.hub.vitals().peers_dropped;
  leaves_at_ = Clock::now() + timeouts().linger;
  protocol_.forget_request();
  lease_.reset();
  seat_.reset();
  // In the middle of a TLS handshake there is no way to say anything.
  if (key_ && speaking_ == stream_.get() && protocol_.progress() == 0) return close();
  outbox_->send(encode(wire::ErrorMessage{code, text}), [this] { speaking_->shut_down(); });
  update_reading();
}

void Connection::see_off_in_plain_text(ErrorCode code, const std::string& text) {
  speaking_ = &stream_->transport();
  outbox_.emplace(*speaking_);
  is_reading_ = false;
  see_off(code, text);
}

void Connection::log(const std::string& text, Log::Level level) const {
  around_.hub.log_about_peer(peer_.text(), text, level);
}

}  // namespace dragon::server
