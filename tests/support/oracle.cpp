#include "support/oracle.h"

#include <openssl/evp.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>

#include "kernels/fastcdc/parameters.h"

#define XXH_INLINE_ALL
#define XXH_VECTOR 0
#include <xxhash.h>

namespace dragon::test {
namespace {

using Words = std::array<u32, 8>;

constexpr Words kIv{0x6a09e667, 0xbb67ae85, 0x3c6ef372, 0xa54ff53a,
                    0x510e527f, 0x9b05688c, 0x1f83d9ab, 0x5be0cd19};

Words blake3_compress(const Words& h, std::span<const u8> block, u64 counter, u32 flags) {
  std::array<u32, 16> m{};
  std::copy(block.begin(), block.end(), reinterpret_cast<u8*>(m.data()));
  u32 v[16] = {h[0],
               h[1],
               h[2],
               h[3],
               h[4],
               h[5],
               h[6],
               h[7],
               kIv[0],
               kIv[1],
               kIv[2],
               kIv[3],
               static_cast<u32>(counter),
               static_cast<u32>(counter >> 32),
               static_cast<u32>(block.size()),
               flags};
  constexpr int kQuarters[8][4] = {{0, 4, 8, 12},  {1, 5, 9, 13},  {2, 6, 10, 14}, {3, 7, 11, 15},
                                   {0, 5, 10, 15}, {1, 6, 11, 12}, {2, 7, 8, 13},  {3, 4, 9, 14}};
  for (int round = 0; round < 7; ++round) {
    for (size_t step = 0; step < 16; ++step) {
      const auto [a, b, c, d] = kQuarters[step / 2];
      v[a] += v[b] + m[step];
      v[d] = std::rotr(v[d] ^ v[a], step % 2 == 0 ? 16 : 8);
      v[c] += v[d];
      v[b] = std::rotr(v[b] ^ v[c], step % 2 == 0 ? 12 : 7);
    }
    m = {m[2], m[6],  m[3],  m[10], m[7], m[0],  m[4],  m[13],
         m[1], m[11], m[12], m[5],  m[9], m[14], m[15], m[8]};
  }
  Words out{};
  for (size_t i = 0; i < 8; ++i) out[i] = v[i] ^ v[i + 8];
  return out;
}

Bytes blake3_node(std::span<const u8> bytes, u64 counter, u32 root, const Words& key = kIv) {
  const u32 keyed = key == kIv ? 0 : 16;
  Words h = key;
  if (bytes.size() > 1024) {
    const size_t left = std::bit_floor(bytes.size() - 1);
    Bytes children = blake3_node(bytes.first(left), counter, 0, key);
    for (const u8 byte : blake3_node(bytes.subspan(left), counter + left / 1024, 0, key))
      children.push_back(byte);
    h = blake3_compress(h, children, 0, keyed | 4 | root);
  } else {
    for (size_t at = 0; at == 0 || at < bytes.size(); at += 64) {
      const bool last = at + 64 >= bytes.size();
      h = blake3_compress(h, bytes.subspan(at, last ? bytes.size() - at : 64), counter,
                          keyed | (at == 0 ? 1 : 0) | (last ? 2 | root : 0));
    }
  }
  const auto out = std::bit_cast<std::array<u8, 32>>(h);
  return {out.begin(), out.end()};
}

Bytes from_openssl(const EVP_MD* method, std::span<const u8> bytes) {
  Bytes digest(static_cast<size_t>(EVP_MD_get_size(method)));
  EVP_Digest(bytes.data(), bytes.size(), digest.data(), nullptr, method, nullptr);
  return digest;
}

Bytes big_endian(std::initializer_list<u64> words, int bits_each) {
  Bytes bytes;
  for (const u64 word : words) {
    for (int shift = bits_each - 8; shift >= 0; shift -= 8)
      bytes.push_back(static_cast<u8>(word >> shift));
  }
  return bytes;
}

Bytes bitwise_crc(std::span<const u8> bytes, u64 polynomial, int bits) {
  const u64 ones = ~u64{0} >> (64 - bits);
  u64 crc = ones;
  for (const u8 byte : bytes) {
    crc ^= byte;
    for (int bit = 0; bit < 8; ++bit) crc = (crc >> 1) ^ (crc & 1) * polynomial;
  }
  return big_endian({crc ^ ones}, bits);
}

Bytes adler_by_definition(std::span<const u8> bytes) {
  u64 sum = 1;
  u64 sum_of_sums = 0;
  for (const u8 byte : bytes) {
    sum = (sum + byte) % 65521;
    sum_of_sums = (sum_of_sums + sum) % 65521;
  }
  return big_endian({sum_of_sums, sum}, 16);
}

}  // namespace

Bytes random_bytes(Random& random, size_t size) {
  Bytes bytes(size + sizeof(u64));
  for (size_t at = 0; at < size; at += sizeof(u64)) {
    const u64 word = random();
    std::memcpy(&bytes[at], &word, sizeof word);
  }
  return {bytes.begin(), bytes.end() - sizeof(u64)};
}

Bytes patchy_bytes(Random& random, size_t size) {
  Bytes bytes = random_bytes(random, size);
  for (size_t at = 0; at < size;) {
    const size_t end = std::min<size_t>(size, at + between(random, 1, size / 3 + 1));
    const u64 kind = between(random, 0, 5);
    for (; at < end; ++at) {
      if (kind < 3) bytes[at] = kind == 0 ? 0 : kind == 1 ? 0xff : static_cast<u8>(at % 3);
    }
  }
  return bytes;
}

size_t awkward_length(Random& random, size_t max) {
  const size_t unit = size_t{1} << between(random, 0, std::bit_width(max));
  const size_t near = unit * between(random, 0, 4) + between(random, 0, 4);
  return near < 2 || near - 2 > max || random() % 4 == 0 ? between(random, 0, std::min(max, unit))
                                                         : near - 2;
}

Bytes reference_digest(kernels::Algorithm algorithm, std::span<const u8> bytes) {
  using enum kernels::Algorithm;
  switch (algorithm) {
    case blake3:
      return blake3_node(bytes, 0, 8);
    case sha256:
      return from_openssl(EVP_sha256(), bytes);
    case md5:
      return from_openssl(EVP_md5(), bytes);
    case sha1:
      return from_openssl(EVP_sha1(), bytes);
    case sha512:
      return from_openssl(EVP_sha512(), bytes);
    case sha224:
      return from_openssl(EVP_sha224(), bytes);
    case sha384:
      return from_openssl(EVP_sha384(), bytes);
    case blake2b:
      return from_openssl(EVP_blake2b512(), bytes);
    case sha3_256:
      return from_openssl(EVP_sha3_256(), bytes);
    case sha3_512:
      return from_openssl(EVP_sha3_512(), bytes);
    case adler32:
      return adler_by_definition(bytes);
    case xet:
      return blake3_node(bytes, 0, 8,
                         {0x77f59766, 0xde50955b, 0xaccb3531, 0x1c1897a5, 0x1021e49d, 0x582beb9b,
                          0x4bb0d0b4, 0x29f2ad93});
    case crc32:
      return bitwise_crc(bytes, 0xedb88320, 32);
    case crc32c:
      return bitwise_crc(bytes, 0x82f63b78, 32);
    case crc64nvme:
      return bitwise_crc(bytes, 0x9a6c9329ac4bc9b5, 64);
    case xxh3:
      return big_endian({XXH3_64bits(bytes.data(), bytes.size())}, 64);
    case xxh32:
      return big_endian({XXH32(bytes.data(), bytes.size(), 0)}, 32);
    case xxh64:
      return big_endian({XXH64(bytes.data(), bytes.size(), 0)}, 64);
    case xxh128:
      break;
  }
  const XXH128_hash_t hash = XXH3_128bits(bytes.data(), bytes.size());
  return big_endian({hash.high64, hash.low64}, 64);
}

Bytes reference_subtree(std::span<const u8> bytes, u64 counter) {
  return blake3_node(bytes, counter, 0);
}

// The masks come from the kernel. The command-line tests check them against the fastcdc crate.
std::vector<u32> reference_cuts(std::span<const u8> bytes, u32 average) {
  std::array<u64, 256> gear{};
  for (size_t value = 0; value < 256; ++value) {
    const Bytes digest = from_openssl(EVP_md5(), Bytes(64, static_cast<u8>(value)));
    for (size_t i = 0; i < 8; ++i) gear[value] = gear[value] << 8 | digest[i];
  }
  const auto parameters = kernels::fastcdc::parameters_for(average);
  std::vector<u32> lengths;
  for (; !bytes.empty(); bytes = bytes.subspan(lengths.back())) {
    const auto limit = static_cast<u32>(std::min<size_t>(bytes.size(), size_t{4} * average));
    lengths.push_back(limit);
    u64 hash = 0;
    for (u32 i = average / 4; i < limit / 2 * 2; ++i) {
      hash = 2 * hash + gear[bytes[i]];
      if ((hash & (i < average ? parameters.strict_mask : parameters.loose_mask)) != 0) continue;
      lengths.back() = i;
      break;
    }
  }
  return lengths;
}

}  // namespace dragon::test
