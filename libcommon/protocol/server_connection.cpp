#include "protocol/server_connection.h"

#include <algorithm>
#include <utility>

#include "base/limits.h"

namespace dragon::protocol {

ServerConnection::ServerConnection(BufferPool& pool)
    : pool_(pool), frames_(limits::kUnadmittedBytesMax) {}

ServerConnection::Event ServerConnection::received(size_t count) {
  const FrameReader::Event event = frames_.received(count);
  if (!request_ || frames_.type() == FrameType::hash_request ||
      frames_.type() == FrameType::hash_data)
    progress_ += count;
  if (event == FrameReader::Event::none) return {};
  if (event == FrameReader::Event::descriptor) return read_descriptor();

  switch (frames_.type()) {
    case FrameType::hello:
      has_received_hello_ = true;
      return decode_hello(Reader(frames_.descriptor()));
    case FrameType::ping:
      return Ping{std::exchange(bulk_, {})};
    case FrameType::disconnect:
      return Goodbye{};
    case FrameType::ucx_address:
      return decode_ucx_address(Reader(frames_.descriptor()));
    case FrameType::ucx_start:
      frames_.expect_detached_bulk();
      return UcxStart{};
    default:
      return end_part(event == FrameReader::Event::frame);
  }
}

void ServerConnection::received_detached() {
  if (!request_ || frames_.type() != FrameType::ping) progress_ += frames_.bulk_bytes();
  frames_.received_detached();
}

void ServerConnection::welcome() {
  accepts_requests_ = true;
  frames_.allow_descriptors_up_to(limits::kRequestDescriptorBytesMax);
}

void ServerConnection::admit() {
  if (frames_.type() != FrameType::ping) return receive_part();
  const std::shared_ptr<Buffer> buffer = pool_.take();
  bulk_ = {buffer, buffer->bytes().first(frames_.bulk_bytes())};
  frames_.receive_bulk_into(buffer->bytes().first(frames_.bulk_bytes()));
}

void ServerConnection::skip_request() {
  if (request_) skipped_ = std::exchange(request_, {})->id;
  frames_.skip_bulk();
}

ErrorMessage ServerConnection::defer_request() {
  if (frames_.type() != FrameType::ping && frames_.skip_rest_of_bulk()) bulk_ = {};
  return abort_request(ErrorCode::deferred,
                       "a request came too slowly while others waited for memory");
}

void ServerConnection::forget_request() {
  request_.reset();
  parts_.clear();
  bulk_ = {};
}

ServerConnection::Event ServerConnection::read_descriptor() {
  require(frames_.bulk_bytes() <= limits::kPartBytes, "a frame has an impossible size");
  switch (frames_.type()) {
    case FrameType::hello:
      require(!has_received_hello_ && frames_.bulk_bytes() == 0,
              "HELLO is repeated, or has bulk data");
      frames_.receive_bulk_into({});
      return {};
    case FrameType::ucx_address:
    case FrameType::ucx_start:
      require(accepts_requests_ && !request_ && frames_.bulk_bytes() == 0,
              "UCX is set up before HELLO or inside a request, or with bulk data");
      frames_.receive_bulk_into({});
      return {};
    case FrameType::hash_request:
      return begin_request();
    case FrameType::hash_data: {
      Reader in(frames_.descriptor());
      const PartHeader header = get_part_header(in);
      require(header.id == (request_ ? request_->id : skipped_), "data belongs to no request");
      packing_ = header.packing;
      request_ ? receive_part() : frames_.skip_bulk();
      return {};
    }
    case FrameType::ping:
      return begin_ping();
    case FrameType::pong:
      require(frames_.bulk_bytes() == 0, "a PONG echoes no PING");
      frames_.skip_bulk();
      return {};
    case FrameType::disconnect:
      if (frames_.bulk_bytes() != 0) return Goodbye{};
      frames_.receive_bulk_into({});
      return {};
    default:
      throw Malformed("a frame is of a type that clients do not send");
  }
}

ServerConnection::Event ServerConnection::begin_request() {
  require(accepts_requests_, "a request came before HELLO");
  require(!request_, "a request began before the last had ended");
  Reader in(frames_.descriptor());
  const PartHeader header = get_part_header(in);
  packing_ = header.packing;
  try {
    request_ = get_request(in, header.id);
  } catch (const Malformed& error) {
    skipped_ = header.id;
    frames_.skip_bulk();
    return ErrorMessage{ErrorCode::refused, error.what(), header.id};
  }
  // One extra buffer holds a compressed part while it is unpacked.
  const u64 parts = divide_up<u64>(request_->data_bytes, limits::kPartBytes);
  return RequestHeader{&*request_, parts == 0 ? 0 : parts + 1};
}

ServerConnection::Event ServerConnection::begin_ping() {
  if (frames_.bulk_bytes() > limits::kUnadmittedBytesMax) {
    require(accepts_requests_ && !request_, "a PING is too long");
    return RequestHeader{nullptr, 1};
  }
  const auto payload = std::make_shared<std::vector<u8>>(frames_.bulk_bytes());
  bulk_ = {payload, *payload};
  frames_.receive_bulk_into(*payload);
  return {};
}

void ServerConnection::receive_part() {
  const size_t bytes = next_part_bytes();
  require(packing_ == Packing::lz4 ? frames_.bulk_bytes() < bytes : frames_.bulk_bytes() == bytes,
          "a part has the wrong size");
  if (frames_.bulk_bytes() == 0) return frames_.receive_bulk_into({});
  const std::shared_ptr<Buffer> buffer = pool_.take();
  bulk_ = {buffer, buffer->bytes().first(frames_.bulk_bytes())};
  frames_.receive_bulk_into(buffer->bytes().first(frames_.bulk_bytes()));
}

ServerConnection::Event ServerConnection::end_part(bool is_intact) {
  SharedBytes part = std::exchange(bulk_, {});
  if (!is_intact) return abort_request(ErrorCode::damaged, "a request was damaged on the way");
  if (packing_ == Packing::lz4) {
    const std::shared_ptr<Buffer> buffer = pool_.take();
    const std::span<u8> bytes = buffer->bytes().first(next_part_bytes());
    lz4_unpack(part.bytes, bytes);
    part = {buffer, bytes};
  }
  parts_.push_back(std::move(part));
  if (next_part_bytes() != 0) return {};
  request_->attach_data(std::exchange(parts_, {}));
  return *std::exchange(request_, {});
}

ErrorMessage ServerConnection::abort_request(ErrorCode code, std::string text) {
  parts_.clear();
  skipped_ = std::exchange(request_, {})->id;
  return ErrorMessage{code, std::move(text), skipped_};
}

size_t ServerConnection::next_part_bytes() const {
  const u64 received = std::min<u64>(parts_.size() * limits::kPartBytes, request_->data_bytes);
  return std::min<u64>(request_->data_bytes - received, limits::kPartBytes);
}

}  // namespace dragon::protocol
