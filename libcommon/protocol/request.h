// HASH_REQUEST, the HASH_DATA frames that continue it, and HASH_RESPONSE.
#pragma once

#include <variant>

#include "protocol/lz4.h"
#include "protocol/messages.h"

namespace dragon::protocol {

// The algorithms that a server may be asked for.
AlgorithmSet network_algorithms();

// Where the server finds a span's bytes.
struct InData {};
struct Reference {
  std::string path;
};
struct Repetition {};  // The request's data, limits::kPatternBytes long, repeated.
using SpanSource = std::variant<InData, Reference, Repetition>;

// Turns a task into frames, a part at a time.
class RequestEncoder {
 public:
  // `sources` has an element for each span.
  RequestEncoder(RequestId id, DeviceId device, const Task& task,
                 std::span<const SpanSource> sources);

  // The data of the spans, concatenated, is cut into parts of limits::kPartBytes. Call this once
  // for each part, or once if there is no data.
  Packet next_frame(Packet part, Packing packing);

 private:
  RequestId id_;
  std::optional<Writer> first_frame_fields_;
};

// A request as the server decodes it. Its spans have no data until attach_data().
struct Request {
  void attach_data(std::span<const SharedBytes> parts);

  RequestId id = 0;
  DeviceId device = kAnyDevice;
  Task task;
  bool is_repetition = false;  // Then it has one span.
  u64 data_bytes = 0;
  u64 result_bytes_max = 0;
};

// The start of the descriptor in both HASH_REQUEST and HASH_DATA.
struct PartHeader {
  RequestId id;
  Packing packing;
};

PartHeader get_part_header(Reader& in);
// Decodes the rest of a HASH_REQUEST. Throws Malformed unless the task is safe for any worker.
Request get_request(Reader& in, RequestId id);

Packet encode_response(RequestId id, DeviceId device, const Recipe& recipe,
                       const TaskResult& result, Seconds processor_time);

}  // namespace dragon::protocol
