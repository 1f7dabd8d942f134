// What OpenSSL does for us: MD5, SHA-1 and SHA-2 of a single message. streams.cpp has all of
// BLAKE2b and SHA-3.
#pragma once

#include "kernels/algorithm.h"

namespace dragon::kernels::openssl {

// Block kernels with one lane.
void md5_blocks(u32* const* states, const u8* const* inputs, size_t blocks);
void sha1_blocks(u32* const* states, const u8* const* inputs, size_t blocks);
void sha256_blocks(u32* const* states, const u8* const* inputs, size_t blocks);
void sha512_blocks(u32* const* states, const u8* const* inputs, size_t blocks);

}  // namespace dragon::kernels::openssl
