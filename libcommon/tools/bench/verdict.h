// Predicts a run's throughput from the measurements of its stages. No I/O.
//
// A run is as fast as its scarcest resource allows: the storage, a link, a device, or this
// machine's processors, which reading, sending and hashing all draw on.
#pragma once

#include "tools/bench/figures.h"

namespace dragon::bench {

struct Prediction {
  // Prefers the end-to-end measurement to the prediction.
  double expected() const { return measured.bytes_per_second ? measured.rate() : bytes_per_second; }
  std::string choice;   // In words,
  std::string options;  // and as dragon-hash takes it.
  double bytes_per_second = 0;
  std::string bottleneck;
  Figure measured{};  // The same from the page cache, if no PATH was given.
};

struct Verdict {
  std::vector<Prediction> predictions;  // The CPU alone is first.
  size_t best = 0;
  // Bits per second at which a server adds 10%. Nullopt if no link is fast enough.
  std::optional<double> worthwhile_link_rate;
  std::vector<std::string> sentences;
};

Verdict judge(const Figures& figures);

}  // namespace dragon::bench
