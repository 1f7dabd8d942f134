#include "protocol/client_connection.h"

#include <fmt/core.h>

#include "base/limits.h"
#include "base/timeouts.h"
#include "protocol/results.h"

namespace dragon::protocol {

ClientConnection::ClientConnection(const Hello& hello, Clock::time_point now)
    : frames_(limits::kDescriptorBytesMax),
      output_{encode(hello)},
      last_tick_(now),
      last_ping_(now) {}

ClientConnection::Event ClientConnection::received(size_t count) {
  try {
    const FrameReader::Event event = frames_.received(count);
    if (event == FrameReader::Event::descriptor) prepare_for_bulk();
    if (event == FrameReader::Event::none || event == FrameReader::Event::descriptor) return {};
    return read_frame(event == FrameReader::Event::frame);
  } catch (const NotDrgn& error) {
    throw is_open_
        ? ConnectionError{ConnectionError::Kind::broken, error.what()}
        : ConnectionError{ConnectionError::Kind::not_dragon, "something else answers there"};
  } catch (const WrongVersion& error) {
    throw ConnectionError{
        is_open_ ? ConnectionError::Kind::broken : ConnectionError::Kind::wrong_version,
        error.what()};
  } catch (const Malformed& error) {
    throw ConnectionError{ConnectionError::Kind::broken, error.what()};
  }
}

void ClientConnection::ping(SharedBytes payload) {
  ++echoes_pending_;
  output_.push_back(make_packet(FrameType::ping, {}, {std::move(payload)}));
}

void ClientConnection::tick(Clock::time_point now, u64 bytes_in, u64 request_bytes_out) {
  // Time in which this process was stopped does not count toward the timeouts.
  const Clock::duration passed =
      std::min<Clock::duration>(now - std::exchange(last_tick_, now), timeouts().ping);
  const bool has_received = std::exchange(bytes_in_, bytes_in) != bytes_in;
  const bool sent = std::exchange(request_bytes_out_, request_bytes_out) != request_bytes_out;
  silence_ = has_received ? Clock::duration() : silence_ + passed;
  without_answer_ = sent || expected_.empty() ? Clock::duration() : without_answer_ + passed;
  pongs_since_tick_ = 0;
  if (silence_ >= timeouts().server_silence) {
    throw ConnectionError{
        ConnectionError::Kind::timed_out,
        fmt::format("silent for {:g} s", Seconds(timeouts().server_silence).count())};
  }
  if (without_answer_ >= timeouts().response) {
    throw ConnectionError{
        ConnectionError::Kind::timed_out,
        fmt::format("no request answered for {:g} s", Seconds(timeouts().response).count())};
  }
  if (now - last_ping_ < timeouts().ping) return;
  last_ping_ = now;
  output_.push_back(make_packet(FrameType::ping));
}

// Only an expected response or echo may have much bulk data. This also catches a frame whose type
// was corrupted into PING.
void ClientConnection::prepare_for_bulk() {
  constexpr u64 kPingBytesMax = 16;
  u64 bytes_max = 0;
  if (frames_.type() == FrameType::hash_response) {
    const auto task = expected_.find(Reader(frames_.descriptor()).get<RequestId>());
    require(task != expected_.end(), "a response answers no request");
    bytes_max = limits::kResultBytesMax;
  } else if (frames_.type() == FrameType::ping) {
    bytes_max = kPingBytesMax;
  } else if (frames_.type() == FrameType::pong && echoes_pending_ != 0) {
    bytes_max = limits::kPartBytes;
  }
  require(frames_.bulk_bytes() <= bytes_max, "a frame has an impossible size");
  bulk_.resize(frames_.bulk_bytes());
  frames_.receive_bulk_into(bulk_);
}

ClientConnection::Event ClientConnection::read_frame(bool is_intact) {
  switch (frames_.type()) {
    case FrameType::capabilities:
      is_open_ = true;
      return decode_capabilities(Reader(frames_.descriptor()));
    case FrameType::hash_response:
      return read_response(is_intact);
    case FrameType::error:
      return read_error();
    case FrameType::ucx_address:
      return decode_ucx_address(Reader(frames_.descriptor()));
    case FrameType::ping: {
      // Limit the PONGs, so that a flood of PINGs cannot grow the output queue.
      constexpr unsigned kPongsPerTickMax = 4;
      if (pongs_since_tick_++ < kPongsPerTickMax)
        output_.push_back(make_packet(FrameType::pong, {}, {share(std::move(bulk_))}));
      return {};
    }
    case FrameType::pong:
      if (bulk_.empty()) return {};
      --echoes_pending_;
      return Echo{share(std::move(bulk_))};
    default:
      if (!is_open_) throw NotDrgn("");
      throw Malformed("a frame is of a type that servers do not send");
  }
}

ClientConnection::Event ClientConnection::read_response(bool is_intact) {
  Reader descriptor(frames_.descriptor());
  const auto id = descriptor.get<RequestId>();
  const TaskPtr task = expected_.at(id);
  forget(id);
  if (!is_intact) return ErrorMessage{ErrorCode::damaged, "a response was damaged on the way", id};
  descriptor.get<DeviceId>();
  const Seconds processor_time(static_cast<double>(descriptor.get<u64>()) / 1e9);
  Reader results(bulk_);
  return Answer{id, {task->id, get_results(results, *task), processor_time}};
}

ClientConnection::Event ClientConnection::read_error() {
  ErrorMessage error = decode_error(Reader(frames_.descriptor()));
  if (!error.request) throw connection_error_from(error);
  forget(*error.request);
  return error;
}

void ClientConnection::forget(RequestId id) {
  require(expected_.erase(id) != 0, "an error concerns no request");
  without_answer_ = {};
}

ConnectionError connection_error_from(const ErrorMessage& error) {
  using enum ConnectionError::Kind;
  const ConnectionError::Kind kind = error.code == ErrorCode::wrong_version ? wrong_version
                                     : error.code == ErrorCode::not_allowed ? not_allowed
                                     : error.code == ErrorCode::wrong_key   ? wrong_key
                                     : error.code == ErrorCode::busy        ? busy
                                     : error.code == ErrorCode::malformed   ? broken
                                                                            : closed;
  return {kind, error.text};
}

}  // namespace dragon::protocol
