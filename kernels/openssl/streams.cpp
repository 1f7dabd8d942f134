// BLAKE2b and SHA-3, which OpenSSL offers only through its EVP interface.
#include <openssl/evp.h>

#include <new>

#include "kernels/stream_hasher.h"

namespace dragon::kernels {
namespace {

// In a library context of its own, so that openssl.cnf cannot take an algorithm away. It is kept
// until the process ends.
const EVP_MD* fetch_method(const char* name) {
  static OSSL_LIB_CTX* const library = OSSL_LIB_CTX_new();
  return EVP_MD_fetch(library, name, nullptr);
}

// With the default provider, these calls fail only for lack of memory.
void require_success(bool has_succeeded) {
  if (!has_succeeded) throw std::bad_alloc();
}

template <const char* Name>
class EvpStream final : public LibraryStream {
 public:
  EvpStream() {
    static const EVP_MD* const method = fetch_method(Name);
    require_success(context_ && EVP_DigestInit_ex(context_.get(), method, nullptr) == 1);
  }
  EvpStream(const EvpStream& other) : LibraryStream() {
    require_success(context_ && EVP_MD_CTX_copy_ex(context_.get(), other.context_.get()) == 1);
  }
  EvpStream& operator=(const EvpStream&) = delete;

  std::unique_ptr<LibraryStream> clone() const override {
    return std::make_unique<EvpStream>(*this);
  }
  void update(std::span<const u8> bytes) override {
    require_success(EVP_DigestUpdate(context_.get(), bytes.data(), bytes.size()) == 1);
  }
  void finish(u8* digest) const override {
    const EvpStream copy(*this);
    require_success(EVP_DigestFinal_ex(copy.context_.get(), digest, nullptr) == 1);
  }

 private:
  std::unique_ptr<EVP_MD_CTX, void (*)(EVP_MD_CTX*)> context_{EVP_MD_CTX_new(), EVP_MD_CTX_free};
};

constexpr char kBlake2bName[] = "BLAKE2B-512";
constexpr char kSha3ShortName[] = "SHA3-256";
constexpr char kSha3LongName[] = "SHA3-512";

}  // namespace

AlgorithmInfo describe_blake2b() {
  return describe_stream<EvpStream<kBlake2bName>>(Algorithm::blake2b, "blake2b", "BLAKE2b", 64);
}

AlgorithmInfo describe_sha3_256() {
  return describe_stream<EvpStream<kSha3ShortName>>(Algorithm::sha3_256, "sha3-256", "SHA3-256",
                                                    32);
}

AlgorithmInfo describe_sha3_512() {
  return describe_stream<EvpStream<kSha3LongName>>(Algorithm::sha3_512, "sha3-512", "SHA3-512", 64);
}

}  // namespace dragon::kernels
