// Randomness from the kernel. For any thread.
#pragma once

#include <vector>

#include "kernels/word.h"

namespace dragon {

u64 random_number();
// Fresh each time, but not fit to be a secret.
std::vector<u8> random_bytes(size_t count);

}  // namespace dragon
