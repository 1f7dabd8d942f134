// Tells from its digest whether a chunk is all zero bytes. It belongs to one thread.
#pragma once

#include <vector>

#include "engine/workers/hashers.h"
#include "tools/analyze/index.h"

namespace dragon::analyze {

class Zeros {
 public:
  Zeros(const DigestSpec& spec, kernels::SimdLevel level);

  // The key of `length` zeros, for a length from 1 to that of the longest chunk. It is asked for
  // the end of every file, so it hashes only from the nearest state that it has kept.
  Key key_of(u64 length);

 private:
  Partial extend(size_t step, size_t bytes);

  const kernels::AlgorithmInfo& algorithm_;
  Hashers hashers_;
  std::vector<u8> step_;
  std::vector<Partial> states_;  // After 0, 1, 2... steps.
};

}  // namespace dragon::analyze
