#include "protocol/discovery.h"

#include <algorithm>

#include "base/limits.h"

namespace dragon::protocol {
namespace {

constexpr size_t kHostBytesMax = 64;

std::vector<u8> datagram_of(FrameType type, std::span<const u8> descriptor) {
  Envelope envelope = seal(type, descriptor);
  for (const u8 byte : envelope.back) envelope.front.push_back(byte);
  return std::move(envelope.front);
}

template <class Read>
auto read_datagram(std::span<const u8> datagram, FrameType type, Read read)
    -> std::optional<std::invoke_result_t<Read, Reader>> {
  try {
    FrameReader frames(limits::kUnadmittedBytesMax);
    FrameReader::Event event = FrameReader::Event::none;
    while (!datagram.empty()) {
      require(event != FrameReader::Event::frame, "more follows the frame");
      const size_t count = std::min(datagram.size(), frames.room().size());
      std::copy_n(datagram.begin(), count, frames.room().begin());
      datagram = datagram.subspan(count);
      event = frames.received(count);
      if (event != FrameReader::Event::descriptor) continue;
      require(frames.type() == type && frames.bulk_bytes() == 0, "it is another kind of frame");
      frames.receive_bulk_into({});
    }
    require(event == FrameReader::Event::frame, "the frame is damaged");
    return read(Reader(frames.descriptor()));
  } catch (const Malformed&) {
    return {};
  }
}

}  // namespace

std::vector<u8> to_datagram(const Query& query) {
  Writer out;
  out.put(query.nonce);
  std::vector<u8> padded = out.take();
  padded.resize(limits::kDiscoveryQueryBytes - datagram_of(FrameType::discover, {}).size());
  return datagram_of(FrameType::discover, padded);
}

std::vector<u8> to_datagram(const Announcement& announcement) {
  Writer out;
  out.put(announcement.nonce);
  out.put(announcement.server);
  out.put(announcement.port);
  out.put_text(announcement.host.substr(0, kHostBytesMax));
  return datagram_of(FrameType::announce, out.bytes());
}

std::optional<Query> query_in(std::span<const u8> datagram) {
  if (datagram.size() < limits::kDiscoveryQueryBytes) return {};
  return read_datagram(datagram, FrameType::discover,
                       [](Reader in) { return Query{in.get<u64>()}; });
}

std::optional<Announcement> announcement_in(std::span<const u8> datagram) {
  return read_datagram(datagram, FrameType::announce, [](Reader in) {
    Announcement announcement{in.get<u64>(), in.get<u64>(), in.get<u16>(), in.get_text()};
    require(announcement.port != 0 && announcement.host.size() <= kHostBytesMax,
            "it is impossible");
    return announcement;
  });
}

}  // namespace dragon::protocol
