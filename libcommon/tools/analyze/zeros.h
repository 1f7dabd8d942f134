// Tells from its digest whether a chunk is all zero bytes. It belongs to one thread.
#pragma once

#include <vector>

#include "engine/workers/hashers.h"
#include "tools/analyze/index.h"

namespace dragon::analyze {

class Zeros {
 public:
  Zeros(const DigestSpec& spec, kernels::SimdLevel level);

  // The key of `length` zeros, from 1 to the longest chunk's length. It is called for each file's
  // last chunk, so it resumes from the nearest saved hash state.
  Key key_of(u64 length);

 private:
  Partial extend(size_t step, size_t bytes);

  const kernels::AlgorithmInfo& algorithm_;
  Hashers hashers_;
  std::vector<u8> step_;
  std::vector<Partial> states_;  // After 0, 1, 2... steps.
};

}  // namespace dragon::analyze
