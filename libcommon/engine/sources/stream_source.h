// WorkBlocks from a stream on standard input.
#pragma once

#include "base/descriptor.h"
#include "engine/sources/source.h"
#include "protocol/stream.h"

namespace dragon {

class StreamSource final : public Source {
 public:
  // Waits for the stream's header. Throws StreamError if the input is not a valid stream.
  explicit StreamSource(int fd);

  const StreamHeader& header() const override { return header_; }
  std::optional<WorkBlock> next() override;
  void cancel() override { cancellation_.cancel(); }
  size_t bytes_in_use() const override { return decoder_.bytes_in_use(); }

 private:
  protocol::StreamDecoder::Item next_item();
  size_t read(std::span<u8> into);

  int fd_;
  Cancellation cancellation_;

  protocol::StreamDecoder decoder_;
  u64 position_ = 0;
  StreamHeader header_;
};

}  // namespace dragon
