// A queue of frames to write to a stream. It passes on only two at a time, so that an urgent frame
// never waits long. Belongs to the stream's thread.
#pragma once

#include <deque>

#include "net/stream.h"
#include "protocol/frame.h"

namespace dragon::net {

class Outbox {
 public:
  using Written = std::function<void()>;

  explicit Outbox(Stream& stream) : stream_(stream) {}

  void send(protocol::Packet packet, Written written = {}) {
    const u64 bytes = count(packet);
    waiting_.push_back({std::move(packet), bytes, std::move(written)});
    pump();
  }

  // Bypasses the queue.
  void send_now(protocol::Packet packet, Written written = {}) {
    const u64 bytes = count(packet);
    write({std::move(packet), bytes, std::move(written)});
  }

  // These count the frames that the kernel has not yet accepted.
  u64 bytes() const { return bytes_; }
  size_t frames() const { return waiting_.size() + in_stream_; }

 private:
  struct Item {
    protocol::Packet packet;
    u64 bytes;
    Written written;
  };

  u64 count(const protocol::Packet& packet) {
    const u64 bytes = protocol::size_of(packet);
    bytes_ += bytes;
    return bytes;
  }

  // Two writes are kept in flight, so that the next is ready when one completes.
  void pump() {
    while (in_stream_ < 2 && !waiting_.empty()) {
      Item item = std::move(waiting_.front());
      waiting_.pop_front();
      write(std::move(item));
    }
  }

  void write(Item item) {
    ++in_stream_;
    stream_.write(std::move(item.packet),
                  [this, bytes = item.bytes, written = std::move(item.written)] {
                    --in_stream_;
                    bytes_ -= bytes;
                    if (written) written();
                    pump();
                  });
  }

  Stream& stream_;
  std::deque<Item> waiting_;
  size_t in_stream_ = 0;
  u64 bytes_ = 0;
};

}  // namespace dragon::net
