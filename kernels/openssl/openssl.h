// What OpenSSL does for us: all of SHA-1 and SHA-512, and MD5 and SHA-256 of a single message.
#pragma once

#include "kernels/algorithm.h"

namespace dragon::kernels::openssl {

// Block kernels with one lane.
void md5_blocks(u32* const* states, const u8* const* inputs, size_t blocks);
void sha256_blocks(u32* const* states, const u8* const* inputs, size_t blocks);

}  // namespace dragon::kernels::openssl
