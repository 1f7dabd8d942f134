#include "kernels/algorithm.h"

#include <array>

#include "kernels/blake3/blake3.h"
#include "kernels/crc/crc.h"
#include "kernels/md5/md5.h"
#include "kernels/openssl/openssl.h"
#include "kernels/sha256/sha256.h"
#include "kernels/xxh3/xxh3.h"

namespace dragon::kernels {
namespace {

size_t one_message(SimdLevel /*level*/) { return 1; }

Partial begin_in_library(u64 /*offset*/) { return LibraryState{}; }

void finish_in_library(const Partial& partial, u8* digest) {
  std::get<LibraryState>(partial).stream->finish(digest);
}

template <crc::Variant Variant>
constexpr AlgorithmInfo crc_row(Algorithm id, std::string_view name, std::string_view tag) {
  return {id,
          name,
          tag,
          crc::digest_bytes(Variant),
          Parallelism::mergeable,
          [](SimdLevel level) { return crc::make_hasher(Variant, level); },
          one_message,
          [](u64 /*offset*/) { return Partial{crc::Fragment{}}; },
          [](Partial& partial, const Partial& next) {
            crc::merge(Variant, std::get<crc::Fragment>(partial), std::get<crc::Fragment>(next));
          },
          [](const Partial& partial, u8* digest) {
            crc::write_digest(Variant, std::get<crc::Fragment>(partial).value, digest);
          }};
}

constexpr AlgorithmInfo library_row(Algorithm id, std::string_view name, std::string_view tag,
                                    size_t digest_bytes,
                                    std::unique_ptr<Hasher> (*make_hasher)(SimdLevel)) {
  return {id,
          name,
          tag,
          digest_bytes,
          Parallelism::library,
          make_hasher,
          one_message,
          begin_in_library,
          nullptr,
          finish_in_library};
}

constexpr std::array<AlgorithmInfo, kAlgorithmCount> kTable{{
    {Algorithm::blake3, "blake3", "BLAKE3", 32, Parallelism::mergeable, blake3::make_hasher,
     one_message, blake3::begin, blake3::merge, blake3::finish},
    {Algorithm::sha256, "sha256", "SHA256", 32, Parallelism::serial, sha256::make_hasher,
     sha256::messages_wanted, sha256::begin, nullptr, sha256::finish},
    {Algorithm::md5, "md5", "MD5", 16, Parallelism::serial, md5::make_hasher, md5::messages_wanted,
     md5::begin, nullptr, md5::finish},
    library_row(Algorithm::xxh128, "xxh128", "XXH128", 16, xxh3::make_hasher_128),
    library_row(Algorithm::xxh3, "xxh3", "XXH3", 8, xxh3::make_hasher_64),
    crc_row<crc::Variant::crc32>(Algorithm::crc32, "crc32", "CRC32"),
    crc_row<crc::Variant::crc32c>(Algorithm::crc32c, "crc32c", "CRC32C"),
    crc_row<crc::Variant::crc64nvme>(Algorithm::crc64nvme, "crc64nvme", "CRC64NVME"),
    library_row(Algorithm::sha1, "sha1", "SHA1", 20, openssl::make_sha1_hasher),
    library_row(Algorithm::sha512, "sha512", "SHA512", 64, openssl::make_sha512_hasher),
}};

}  // namespace

const AlgorithmInfo& info(Algorithm algorithm) { return kTable.at(static_cast<size_t>(algorithm)); }

std::span<const AlgorithmInfo> all_algorithms() { return kTable; }

}  // namespace dragon::kernels
