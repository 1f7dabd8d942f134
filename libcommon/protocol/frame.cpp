#include "protocol/frame.h"

#include <algorithm>
#include <bit>
#include <utility>

#include "base/checksum.h"

namespace dragon::protocol {
namespace {

constexpr std::array<u8, 4> kMagic{'D', 'R', 'G', 'N'};
constexpr size_t kHeaderBytes = 16;
constexpr size_t kDescriptorStart = kHeaderBytes + sizeof(u32);

std::array<u8, 4> payload_checksum(std::span<const u8> front, std::span<const SharedBytes> bulk) {
  u32 crc = checksum(front.subspan(kHeaderBytes));
  for (const SharedBytes& piece : bulk) crc = checksum(piece.bytes, crc);
  return std::bit_cast<std::array<u8, 4>>(crc);
}

Envelope seal_pieces(FrameType type, std::span<const u8> descriptor, const Packet& bulk) {
  Writer front;
  front.put_bytes(kMagic);
  front.put(kVersion);
  front.put(static_cast<u16>(type));
  front.put(u64{(is_bare(type) ? 0 : 2 * sizeof(u32) + descriptor.size()) + size_of(bulk)});
  if (!is_bare(type)) {
    front.put_record([&] { front.put_bytes(descriptor); });
    front.put(checksum(front.bytes()));
  }
  const std::array<u8, 4> back = payload_checksum(front.bytes(), bulk);
  return {front.take(), back};
}

}  // namespace

Envelope seal(FrameType type, std::span<const u8> descriptor, std::span<const u8> bulk) {
  return seal_pieces(type, descriptor, {{nullptr, bulk}});
}

Packet make_packet(FrameType type, std::span<const u8> descriptor, Packet bulk) {
  const auto envelope = std::make_shared<const Envelope>(seal_pieces(type, descriptor, bulk));
  bulk.insert(bulk.begin(), {envelope, envelope->front});
  bulk.push_back({envelope, envelope->back});
  return bulk;
}

u64 size_of(const Packet& packet) {
  u64 bytes = 0;
  for (const SharedBytes& piece : packet) bytes += piece.bytes.size();
  return bytes;
}

Packet detach_bulk(Packet& packet) {
  Reader header(packet.front().bytes.subspan(kMagic.size() + sizeof kVersion));
  if (!is_detachable(static_cast<FrameType>(header.get<u16>()))) return {};
  Packet bulk(packet.begin() + 1, packet.end() - 1);
  packet.erase(packet.begin() + 1, packet.end() - 1);
  std::erase_if(bulk, [](const SharedBytes& piece) { return piece.bytes.empty(); });
  return bulk;
}

FrameReader::FrameReader(size_t descriptor_bytes_max)
    : descriptor_bytes_max_(descriptor_bytes_max), front_(kHeaderBytes) {
  expect_header();
}

FrameReader::Event FrameReader::received(size_t count) {
  room_ = room_.subspan(count);
  if (step_ == Step::header) {
    // Check the magic byte by byte, so that short non-DRGN input is not reported as truncated.
    const size_t seen = std::min(kHeaderBytes - room_.size(), kMagic.size());
    if (!std::equal(kMagic.begin(), kMagic.begin() + seen, front_.begin())) {
      throw NotDrgn("a frame does not start with DRGN");
    }
  }
  if (!room_.empty()) return Event::none;

  switch (step_) {
    case Step::header:
      return check_header();
    case Step::length:
      check_length();
      return Event::none;
    case Step::descriptor: {
      const auto covered = std::span(front_).first(front_.size() - sizeof(u32));
      if (Reader(std::span(front_).last(sizeof(u32))).get<u32>() != checksum(covered)) {
        throw Malformed("a descriptor fails its checksum");
      }
      return Event::descriptor;
    }
    case Step::bulk:
      step_ = Step::checksum;
      room_ = back_;
      return Event::none;
    case Step::detached_bulk:
      throw std::logic_error("bytes were read in place of detached bulk data");
    case Step::skipping:
      skip(bytes_to_skip_);
      return Event::none;
    case Step::checksum:
      break;
  }
  const SharedBytes bulk{nullptr, bulk_};
  const bool intact = back_ == payload_checksum(front_, {&bulk, 1});
  expect_header();
  // No descriptor checksum covers a bare frame's size, so after damage the next frame's start is
  // unknown.
  require(intact || !is_bare(type_), "a frame fails its checksum");
  return intact ? Event::frame : Event::damaged;
}

void FrameReader::receive_bulk_into(std::span<u8> buffer) {
  bulk_ = buffer;
  step_ = has_detached_bulk() ? Step::detached_bulk : buffer.empty() ? Step::checksum : Step::bulk;
  room_ = step_ == Step::bulk ? buffer : back_;
}

void FrameReader::skip_bulk() {
  has_detached_bulk() ? receive_bulk_into({}) : skip(bulk_bytes_ + back_.size());
}

bool FrameReader::skip_rest_of_bulk() {
  if (step_ == Step::detached_bulk) return !std::exchange(bulk_, {}).empty();
  if (step_ != Step::bulk && step_ != Step::checksum) return false;
  skip(room_.size() + (step_ == Step::bulk ? back_.size() : 0));
  return true;
}

std::optional<std::span<u8>> FrameReader::detached_room() const {
  return step_ == Step::detached_bulk ? std::optional(bulk_) : std::nullopt;
}

void FrameReader::received_detached() {
  step_ = Step::checksum;
  if (bulk_.empty()) skip(back_.size());
}

std::span<const u8> FrameReader::descriptor() const {
  if (is_bare(type_)) return {};
  return std::span(front_).subspan(kDescriptorStart,
                                   front_.size() - kDescriptorStart - sizeof(u32));
}

bool FrameReader::between_frames() const {
  return step_ == Step::header && room_.size() == kHeaderBytes;
}

bool FrameReader::has_detached_bulk() const {
  return is_bulk_detached_ && is_detachable(type_) && bulk_bytes_ != 0;
}

void FrameReader::expect_header() {
  step_ = Step::header;
  room_ = std::span(front_).first(kHeaderBytes);
}

FrameReader::Event FrameReader::check_header() {
  Reader header(front_);
  header.get_bytes(kMagic.size());
  if (const auto version = header.get<u16>(); version != kVersion) {
    throw WrongVersion("a frame is of version " + std::to_string(version) +
                       ", and this program reads version " + std::to_string(kVersion));
  }
  type_ = static_cast<FrameType>(header.get<u16>());
  bulk_bytes_ = header.get<u64>();
  front_.resize(is_bare(type_) ? kHeaderBytes : kDescriptorStart);
  if (is_bare(type_)) return Event::descriptor;
  require(bulk_bytes_ >= 2 * sizeof(u32), "a frame has an impossible size");
  step_ = Step::length;
  room_ = std::span(front_).subspan(kHeaderBytes);
  return Event::none;
}

void FrameReader::check_length() {
  const auto descriptor_bytes = Reader(std::span(front_).subspan(kHeaderBytes)).get<u32>();
  const u64 described_bytes = 2 * sizeof(u32) + descriptor_bytes;
  require(descriptor_bytes <= descriptor_bytes_max_ && described_bytes <= bulk_bytes_,
          "a frame has an impossible size");
  bulk_bytes_ -= described_bytes;
  front_.resize(kHeaderBytes + described_bytes);
  step_ = Step::descriptor;
  room_ = std::span(front_).subspan(kDescriptorStart);
}

void FrameReader::skip(u64 bytes) {
  constexpr size_t kSkipBytes = 16384;
  if (bytes == 0) return expect_header();
  skipped_.resize(kSkipBytes);
  step_ = Step::skipping;
  room_ = std::span(skipped_).first(std::min<u64>(bytes, kSkipBytes));
  bytes_to_skip_ = bytes - room_.size();
}

}  // namespace dragon::protocol
