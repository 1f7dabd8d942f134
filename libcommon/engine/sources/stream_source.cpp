#include "engine/sources/stream_source.h"

#include <fmt/core.h>

#include "base/error.h"

namespace dragon {
namespace {

constexpr const char* kSubject = "standard input";
constexpr const char* kRemedy =
    "pipe dragon-split into it, or hash these bytes with 'dragon-hash -'";

}  // namespace

StreamSource::StreamSource(int fd) : fd_(fd) {
  grow_pipe_buffer(fd);
  header_ = std::get<StreamHeader>(next_item());
}

std::optional<WorkBlock> StreamSource::next() {
  protocol::StreamDecoder::Item item = next_item();
  if (auto* block = std::get_if<WorkBlock>(&item)) return std::move(*block);
  u8 excess = 0;
  if (read({&excess, 1}) != 0) {
    throw StreamError(kSubject,
                      fmt::format("more follows the end of the stream, at byte {}", position_ - 1));
  }
  return {};
}

protocol::StreamDecoder::Item StreamSource::next_item() {
  const u64 frame_start = position_;
  try {
    while (true) {
      const size_t count = read(decoder_.room());
      if (count == 0 && position_ == 0) {
        throw StreamError(kSubject,
                          fmt::format("it is empty, not a WorkBlock stream; {}", kRemedy));
      }
      if (count == 0) {
        throw StreamError(kSubject,
                          fmt::format("the stream is cut short after {} bytes, so the output is "
                                      "incomplete",
                                      position_));
      }
      protocol::StreamDecoder::Item item = decoder_.received(count);
      if (!std::holds_alternative<std::monostate>(item)) return item;
    }
  } catch (const protocol::Malformed& error) {
    if (frame_start == 0 && dynamic_cast<const protocol::NotDrgn*>(&error) != nullptr) {
      throw StreamError(kSubject, fmt::format("not a WorkBlock stream; {}", kRemedy));
    }
    const bool may_be_newer =
        frame_start == 0 && dynamic_cast<const protocol::WrongVersion*>(&error) != nullptr;
    throw StreamError(kSubject, fmt::format("the stream is damaged{} from byte {}: {}",
                                            may_be_newer ? ", or from a newer DRAGON," : "",
                                            frame_start, error.what()));
  }
}

size_t StreamSource::read(std::span<u8> into) {
  const ReadResult got = read_some(fd_, into, cancellation_);
  if (got.error != 0) throw SystemError(kSubject, got.error);
  position_ += got.bytes;
  return got.bytes;
}

}  // namespace dragon
