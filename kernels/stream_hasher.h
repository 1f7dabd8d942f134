// Makes an algorithm out of a library's streaming interface, given as a LibraryStream.
#pragma once

#include "kernels/algorithm.h"

namespace dragon::kernels {

template <class StreamType>
class StreamHasher final : public Hasher {
 public:
  void hash(std::span<const Segment> segments) override {
    for (const Segment& segment : segments) {
      if (segment.digest != nullptr) {
        StreamType whole;
        whole.update(segment.bytes);
        whole.finish(segment.digest);
      } else {
        auto& stream = std::get<LibraryState>(*segment.partial).stream;
        if (!stream) stream = std::make_unique<StreamType>();
        stream->update(segment.bytes);
      }
    }
  }
};

template <class StreamType>
AlgorithmInfo describe_stream(Algorithm id, std::string_view name, std::string_view tag,
                              size_t digest_bytes) {
  return {.id = id,
          .name = name,
          .tag = tag,
          .digest_bytes = digest_bytes,
          .parallelism = Parallelism::library,
          .make_hasher = [](SimdLevel /*level*/) -> std::unique_ptr<Hasher> {
            return std::make_unique<StreamHasher<StreamType>>();
          },
          .runs_on_servers = false};
}

}  // namespace dragon::kernels
