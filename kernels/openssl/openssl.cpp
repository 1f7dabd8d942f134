#include "kernels/openssl/openssl.h"

// OpenSSL 3 prefers its EVP interface, but that cannot start from given words, and loading its
// providers takes longer than hashing a small file.
#define OPENSSL_SUPPRESS_DEPRECATED
#include <openssl/md5.h>
#include <openssl/sha.h>

#include <algorithm>
#include <tuple>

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

template <class StreamType>
class StreamHasher final : public Hasher {
 public:
  void hash(std::span<const Segment> segments) override {
    for (const Segment& segment : segments) {
      if (segment.digest != nullptr) {
        StreamType whole;
        whole.update(segment.bytes);
        whole.finish(segment.digest);
      } else {
        auto& stream = std::get<LibraryState>(*segment.partial).stream;
        if (!stream) stream = std::make_unique<StreamType>();
        stream->update(segment.bytes);
      }
    }
  }
};

template <class StreamType>
AlgorithmInfo describe(Algorithm id, std::string_view name, std::string_view tag,
                       size_t digest_bytes) {
  return {.id = id,
          .name = name,
          .tag = tag,
          .digest_bytes = digest_bytes,
          .parallelism = Parallelism::library,
          .make_hasher = [](SimdLevel /*level*/) -> std::unique_ptr<Hasher> {
            return std::make_unique<StreamHasher<StreamType>>();
          },
          .runs_on_servers = false};
}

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
  return openssl::describe<openssl::Sha1>(Algorithm::sha1, "sha1", "SHA1", SHA_DIGEST_LENGTH);
}

AlgorithmInfo describe_sha512() {
  return openssl::describe<openssl::Sha512>(Algorithm::sha512, "sha512", "SHA512",
                                            SHA512_DIGEST_LENGTH);
}

}  // namespace dragon::kernels
