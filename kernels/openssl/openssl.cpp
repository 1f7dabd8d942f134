#include "kernels/openssl/openssl.h"

// OpenSSL 3 prefers its EVP interface, but that cannot start from given words, and loading its
// providers takes longer than hashing a small file.
#define OPENSSL_SUPPRESS_DEPRECATED
#include <openssl/md5.h>
#include <openssl/sha.h>

#include <algorithm>
#include <tuple>

#include "kernels/stream_hasher.h"

namespace dragon::kernels::openssl {
namespace {

template <class Context, auto Init, auto Update, auto Final>
class Stream final : public LibraryStream {
 public:
  Stream() { Init(&context_); }

  std::unique_ptr<LibraryStream> clone() const override { return std::make_unique<Stream>(*this); }
  void update(std::span<const u8> bytes) override { Update(&context_, bytes.data(), bytes.size()); }
  void finish(u8* digest) const override {
    Context copy = context_;
    Final(digest, &copy);
  }

 private:
  Context context_{};
};

using Sha1 = Stream<SHA_CTX, SHA1_Init, SHA1_Update, SHA1_Final>;
using Sha512 = Stream<SHA512_CTX, SHA512_Init, SHA512_Update, SHA512_Final>;

}  // namespace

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

}  // namespace dragon::kernels::openssl

namespace dragon::kernels {

AlgorithmInfo describe_sha1() {
  return describe_stream<openssl::Sha1>(Algorithm::sha1, "sha1", "SHA1", SHA_DIGEST_LENGTH);
}

AlgorithmInfo describe_sha512() {
  return describe_stream<openssl::Sha512>(Algorithm::sha512, "sha512", "SHA512",
                                          SHA512_DIGEST_LENGTH);
}

}  // namespace dragon::kernels
