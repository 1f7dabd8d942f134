#include "engine/workers/gpu/self_test.h"

#include <algorithm>
#include <array>
#include <random>

#include "base/limits.h"
#include "engine/workers/gpu/slot.h"

namespace dragon::gpu {
namespace {

using kernels::Segment;

// These lengths cover each XXH3 code path, the block, padding and BLAKE3 leaf boundaries, and a
// tree that takes several launches. Laid end to end, the messages also start at many alignments.
constexpr std::array<size_t, 17> kLengths{0,   3,   8,    16,   55,   56,   64,    65,   128,
                                          240, 241, 1023, 1024, 1025, 3072, 16384, 70001};
constexpr size_t kDataBytes = 96 * kKiB;
static_assert(kDataBytes <= kGpuSlotBytesMin);

using Digests = std::array<std::array<u8, kernels::kDigestBytesMax>, kLengths.size()>;

std::vector<Segment> messages_in(std::span<const u8> data, Digests& digests) {
  std::vector<Segment> segments;
  for (const size_t length : kLengths) {
    segments.push_back({.bytes = data.first(length), .digest = digests.at(segments.size()).data()});
    data = data.subspan(length);
  }
  return segments;
}

bool hashes_correctly(Slot& slot, std::span<const u8> data, Algorithm algorithm, Hashers& host) {
  Digests expected{};
  host.hash(algorithm, messages_in(data, expected));
  Digests found{};
  const std::vector<Segment> segments = messages_in(data, found);
  slot.launch(0, algorithm, segments);
  slot.submit();
  slot.wait();
  slot.collect(0, algorithm, segments, host);
  return found == expected;
}

std::vector<size_t> cuts_in(std::span<const u8> data, const kernels::fastcdc::Hints& hints) {
  kernels::fastcdc::Scanner scanner(kernels::fastcdc::kAverageMin);
  std::vector<size_t> lengths;
  for (; !data.empty(); data = data.subspan(lengths.back())) {
    lengths.push_back(scanner.advance(data, true, hints).bytes);
  }
  return lengths;
}

}  // namespace

std::optional<std::string> find_wrong_answer(Slot& slot, const AlgorithmSet& algorithms,
                                             Hashers& host) {
  const std::span<u8> data = slot.buffer().first(kDataBytes);
  std::mt19937 random(1);  // NOLINT(cert-msc32-c,cert-msc51-cpp): the same test every time
  std::generate(data.begin(), data.end(), [&] { return static_cast<u8>(random()); });
  slot.upload(data.size());

  for (const kernels::AlgorithmInfo& algorithm : kernels::all_algorithms()) {
    if (algorithms.test(static_cast<size_t>(algorithm.id)) &&
        !hashes_correctly(slot, data, algorithm.id, host)) {
      return std::string(algorithm.name);
    }
  }
  if (cuts_in(data, slot.scan(kernels::fastcdc::kAverageMin)) != cuts_in(data, {}))
    return "FastCDC";
  return {};
}

}  // namespace dragon::gpu
