// The description of a hash algorithm, and the one interface through which all of them take bytes.
// The descriptions are constant. A Hasher belongs to one thread.
#pragma once

#include <memory>
#include <span>
#include <string_view>
#include <vector>

#include "kernels/algorithm_table.h"
#include "kernels/lanes/simd_level.h"
#include "kernels/partial.h"
#include "kernels/word.h"

namespace dragon::kernels {

#define DRAGON_ROW(name) name,
enum class Algorithm : u8 { DRAGON_ALGORITHMS(DRAGON_ROW, DRAGON_ROW) };
#undef DRAGON_ROW

#define DRAGON_ROW(name) Algorithm::name,
constexpr size_t kAlgorithmCount = std::array{DRAGON_ALGORITHMS(DRAGON_ROW, DRAGON_ROW)}.size();
#undef DRAGON_ROW

constexpr size_t kDigestBytesMax = 64;

// How the hashing of one message can be divided among tasks and workers.
enum class Parallelism : u8 {
  mergeable,  // Any range can be hashed alone, and the results merged in order.
  serial,     // Each range needs the state after the one before, which any worker can resume.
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

// For a mergeable algorithm on a GPU, when a segment is only part of its message. The segment's
// bytes are in the device's memory, so neither function may read them.
struct DeviceSteps {
  static constexpr size_t kOutputBytes = 32;

  // Cuts the segment into the adjacent ranges that the device is to hash, if any. The host hashes
  // the few bytes that are left before and after them.
  std::vector<std::span<const u8>> (*split)(const Segment& segment) = nullptr;
  // Extends `partial` by the next of those ranges, given the device's output for it.
  void (*absorb)(Partial& partial, u64 bytes, const u8* output) = nullptr;
};

// The defaults suit an algorithm whose state is a library's.
struct AlgorithmInfo {
  Algorithm id;
  std::string_view name;
  std::string_view tag;  // The name in BSD-style checksum lines.
  size_t digest_bytes;
  Parallelism parallelism;

  std::unique_ptr<Hasher> (*make_hasher)(SimdLevel level);
  // How many messages a hasher must have at once to reach its full speed.
  size_t (*messages_wanted)(SimdLevel level) = [](SimdLevel /*level*/) { return size_t{1}; };
  // An empty range that starts at `offset`, which is 0 unless the algorithm is mergeable.
  Partial (*begin)(u64 offset) = [](u64 /*offset*/) { return Partial{LibraryState{}}; };
  // Extends `partial` by the range that follows it. Mergeable algorithms only.
  void (*merge)(Partial& partial, const Partial& next) = nullptr;
  // The digest of a message, all of which is in `partial`.
  void (*finish)(const Partial& partial, u8* digest) = [](const Partial& partial, u8* digest) {
    std::get<LibraryState>(partial).stream->finish(digest);
  };

  bool outruns_memory = false;  // One core hashes faster than it can read from main memory.
  bool runs_on_servers = true;
  DeviceSteps device{};
};

// Each algorithm's folder defines its own.
#define DRAGON_ROW(name) AlgorithmInfo describe_##name();
DRAGON_ALGORITHMS(DRAGON_ROW, DRAGON_ROW)
#undef DRAGON_ROW

const AlgorithmInfo& info(Algorithm algorithm);
std::span<const AlgorithmInfo> all_algorithms();

}  // namespace dragon::kernels
