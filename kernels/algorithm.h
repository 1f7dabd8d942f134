// The table of hash algorithms, and the one interface through which all of them take bytes.
// The table is constant. A Hasher belongs to one thread.
#pragma once

#include <memory>
#include <span>
#include <string_view>

#include "kernels/lanes/simd_level.h"
#include "kernels/partial.h"
#include "kernels/word.h"

namespace dragon::kernels {

// The values travel on the wire: add at the end.
enum class Algorithm : u8 {
  blake3,
  sha256,
  md5,
  xxh128,
  xxh3,
  crc32,
  crc32c,
  crc64nvme,
  sha1,
  sha512,
};
constexpr size_t kAlgorithmCount = 10;
constexpr size_t kDigestBytesMax = 64;

// How one message can be spread over time and workers.
enum class Parallelism : u8 {
  mergeable,  // Any range can be hashed alone, and the results merged in order.
  serial,     // Each range needs the state after the one before, which any worker can take up.
  library,    // Serial, and the state is a library's own, so it never leaves this process.
};

// A run of bytes from one message: all of it, if `digest` is set, or else the bytes from `offset`
// on, which extend `partial`. One call takes at most one segment of a message.
struct Segment {
  std::span<const u8> bytes;
  u8* digest = nullptr;
  Partial* partial = nullptr;
  u64 offset = 0;
};

class Hasher {
 public:
  virtual ~Hasher() = default;

  // The more segments there are in a call, the fuller the SIMD lanes.
  virtual void hash(std::span<const Segment> segments) = 0;
};

struct AlgorithmInfo {
  Algorithm id;
  std::string_view name;
  std::string_view tag;  // In BSD lines.
  size_t digest_bytes;
  Parallelism parallelism;

  std::unique_ptr<Hasher> (*make_hasher)(SimdLevel level);
  // How many messages a hasher must have at once to reach its full speed.
  size_t (*messages_wanted)(SimdLevel level);
  // An empty range that starts at `offset`, which is 0 unless the algorithm is mergeable.
  Partial (*begin)(u64 offset);
  // Extends `partial` by the range that follows it. Mergeable algorithms only.
  void (*merge)(Partial& partial, const Partial& next);
  // The digest of a message, all of which is in `partial`.
  void (*finish)(const Partial& partial, u8* digest);
};

const AlgorithmInfo& info(Algorithm algorithm);
std::span<const AlgorithmInfo> all_algorithms();

}  // namespace dragon::kernels
