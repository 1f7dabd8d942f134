// Drives the block kernels of MD5, SHA-1 and SHA-2: pads messages, keeps the lanes full, and moves
// to a narrower kernel as messages run out.
#pragma once

#include <array>
#include <vector>

#include "kernels/algorithm.h"
#include "kernels/lanes/block_kernel.h"

namespace dragon::kernels {

struct ChainFormat {
  ChainState::Words initial_words;
  u16 state_words;
  size_t digest_words;
  u16 block_bytes = 64;  // A block is 16 of the algorithm's own words, so 128 means 64-bit words.
  bool big_endian;
  // One lane, from OpenSSL, whose assembly is the speed to match on a single message.
  BlockKernel single;
};

// The kernel to use for each number of messages. Constant once made, so threads can share it.
class KernelChoice {
 public:
  // Times the candidates: processor flags do not tell whether two streams of SHA instructions
  // overlap, nor whether they beat wide vectors. Takes well under a millisecond.
  static KernelChoice fastest(const std::vector<BlockKernel>& candidates);
  static KernelChoice only(BlockKernel kernel);

  const BlockKernel& for_messages(size_t count) const {
    return by_count_[std::min(count, kBlockKernelLanesMax)];
  }

 private:
  std::array<BlockKernel, kBlockKernelLanesMax + 1> by_count_{};
};

std::unique_ptr<Hasher> make_chain_hasher(const ChainFormat& format, const KernelChoice& choice);

void finish_chain(const ChainFormat& format, const ChainState& state, u8* digest);

// `single`, and the vector kernels that `lane_kernels.operator()<level>()` gives.
template <class LaneKernels>
std::vector<BlockKernel> single_and_lane_kernels(BlockKernel single, SimdLevel level,
                                                 LaneKernels lane_kernels) {
  std::vector<BlockKernel> kernels{single};
  for (const BlockKernel& kernel : at_level(level, lane_kernels).widths) kernels.push_back(kernel);
  return kernels;
}

// KernelChoice::fastest of `Candidates(level)`, timed once in a process.
template <std::vector<BlockKernel> (*Candidates)(SimdLevel)>
const KernelChoice& fastest_kernels(SimdLevel level) {
  return *at_level(level, []<SimdLevel Level>() {
    static const KernelChoice choice = KernelChoice::fastest(Candidates(Level));
    return &choice;
  });
}

template <const ChainFormat& Format, auto Candidates>
AlgorithmInfo describe_chain(Algorithm id, std::string_view name, std::string_view tag) {
  return {
      .id = id,
      .name = name,
      .tag = tag,
      .digest_bytes = Format.digest_words * sizeof(u32),
      .parallelism = Parallelism::serial,
      .make_hasher =
          [](SimdLevel level) {
            return make_chain_hasher(Format, fastest_kernels<Candidates>(level));
          },
      .messages_wanted = [](SimdLevel level) -> size_t {
        return fastest_kernels<Candidates>(level).for_messages(kBlockKernelLanesMax).lanes;
      },
      .begin =
          [](u64 /*offset*/) {
            return Partial{ChainState{.words = Format.initial_words,
                                      .word_count = Format.state_words,
                                      .block_bytes = Format.block_bytes}};
          },
      .finish = [](const Partial& partial,
                   u8* digest) { finish_chain(Format, std::get<ChainState>(partial), digest); }};
}

}  // namespace dragon::kernels
