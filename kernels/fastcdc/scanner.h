// Finds FastCDC cuts in bytes that arrive in pieces of any size. Belongs to one thread.
#pragma once

#include <span>

#include "kernels/fastcdc/parameters.h"

namespace dragon::kernels::fastcdc {

class Scanner {
 public:
  struct Step {
    size_t bytes;  // How many of those offered belong to the current chunk.
    bool cut;      // Whether the chunk ends after them.
  };

  explicit Scanner(u32 average) : parameters_(parameters_for(average)) {}

  // `ends_input` says that nothing follows `bytes`. The end of the input is not reported as a cut.
  Step advance(std::span<const u8> bytes, bool ends_input);

 private:
  Parameters parameters_;
  u64 hash_ = 0;
  size_t length_ = 0;  // Of the current chunk, so far.
};

}  // namespace dragon::kernels::fastcdc
