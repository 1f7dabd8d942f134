// Randomness from the kernel. For any thread.
#pragma once

#include <vector>

#include "kernels/word.h"

namespace dragon {

u64 random_number();
// Different on each call, but from a Mersenne Twister: not for secrets.
std::vector<u8> random_bytes(size_t count);

}  // namespace dragon
