#include "kernels/openssl/openssl.h"

// OpenSSL 3 prefers its EVP interface, but that cannot start from given words, and loading its
// providers takes longer than hashing a small file.
#define OPENSSL_SUPPRESS_DEPRECATED
#include <openssl/md5.h>
#include <openssl/sha.h>

#include <algorithm>
#include <cstring>
#include <tuple>

namespace dragon::kernels::openssl {

void md5_blocks(u32* const* states, const u8* const* inputs, size_t blocks) {
  u32* const words = states[0];
  MD5_CTX context{};
  std::tie(context.A, context.B, context.C, context.D) =
      std::tie(words[0], words[1], words[2], words[3]);
  MD5_Update(&context, inputs[0], blocks * MD5_CBLOCK);
  std::tie(words[0], words[1], words[2], words[3]) =
      std::tie(context.A, context.B, context.C, context.D);
}

void sha256_blocks(u32* const* states, const u8* const* inputs, size_t blocks) {
  SHA256_CTX context{};
  std::copy_n(states[0], 8, context.h);
  SHA256_Update(&context, inputs[0], blocks * size_t{SHA256_CBLOCK});
  std::copy_n(context.h, 8, states[0]);
}

void sha1_blocks(u32* const* states, const u8* const* inputs, size_t blocks) {
  u32* const words = states[0];
  SHA_CTX context{words[0], words[1], words[2], words[3], words[4]};
  SHA1_Update(&context, inputs[0], blocks * size_t{SHA_CBLOCK});
  std::ranges::copy(std::array{context.h0, context.h1, context.h2, context.h3, context.h4}, words);
}

void sha512_blocks(u32* const* states, const u8* const* inputs, size_t blocks) {
  SHA512_CTX context{};
  std::memcpy(context.h, states[0], sizeof context.h);
  SHA512_Update(&context, inputs[0], blocks * size_t{SHA512_CBLOCK});
  std::memcpy(states[0], context.h, sizeof context.h);
}

}  // namespace dragon::kernels::openssl
