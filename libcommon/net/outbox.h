// A queue of frames to write to a stream. It passes on only a few at a time, so that an urgent
// frame never waits long. Belongs to the stream's thread.
#pragma once

#include <deque>

#include "net/bulk_channel.h"
#include "net/stream.h"
#include "protocol/frame.h"

namespace dragon::net {

class Outbox {
 public:
  using Written = std::function<void()>;

  explicit Outbox(Stream& stream) : stream_(stream) {}

  // From now on, bulk data that can be detached goes through the channel.
  void detach_bulk_to(BulkChannel& channel) { channel_ = &channel; }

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

  // These count the frames that the kernel, or the channel's peer, has not yet accepted.
  u64 bytes() const { return bytes_; }
  size_t frames() const { return waiting_.size() + in_stream_; }
  // Through the stream and the channel together.
  u64 bytes_out() const { return stream_.bytes_out() + detached_bytes_out_; }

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

  // Two writes are kept in flight, so that the next is ready when one completes. A channel has no
  // buffer like the kernel's, so it needs more.
  void pump() {
    const size_t in_stream_max = channel_ != nullptr ? 8 : 2;
    while (in_stream_ < in_stream_max && !waiting_.empty()) {
      Item item = std::move(waiting_.front());
      waiting_.pop_front();
      write(std::move(item));
    }
  }

  void write(Item item) {
    ++in_stream_;
    Written finish = [this, bytes = item.bytes, written = std::move(item.written)] {
      --in_stream_;
      bytes_ -= bytes;
      if (written) written();
      pump();
    };
    protocol::Packet bulk =
        channel_ != nullptr ? protocol::detach_bulk(item.packet) : protocol::Packet();
    if (bulk.empty()) return stream_.write(std::move(item.packet), std::move(finish));
    // The peer takes the bulk data only after it has read the frame's start.
    stream_.write(std::move(item.packet), {});
    const u64 bulk_bytes = protocol::size_of(bulk);
    channel_->send(std::move(bulk), [this, bulk_bytes, finish = std::move(finish)] {
      detached_bytes_out_ += bulk_bytes;
      finish();
    });
  }

  Stream& stream_;
  BulkChannel* channel_ = nullptr;
  std::deque<Item> waiting_;
  size_t in_stream_ = 0;
  u64 bytes_ = 0;
  u64 detached_bytes_out_ = 0;
};

}  // namespace dragon::net
