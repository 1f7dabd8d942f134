// XXH3 with seed 0 and the default secret, a message to a thread. The xxHash library has no device
// code, so this follows its specification; the offsets into the secret are the specification's.
#include "kernels/cuda/device.cuh"

namespace dragon::kernels::cuda {
namespace {

constexpr u64 kSmall1 = 0x9e3779b1;
constexpr u64 kSmall2 = 0x85ebca77;
constexpr u64 kSmall3 = 0xc2b2ae3d;
constexpr u64 kPrime1 = 0x9e3779b185ebca87;
constexpr u64 kPrime2 = 0xc2b2ae3d27d4eb4f;
constexpr u64 kPrime3 = 0x165667b19e3779f9;
constexpr u64 kPrime4 = 0x85ebca77c2b2ae63;
constexpr u64 kPrime5 = 0x27d4eb2f165667c5;
constexpr u64 kMixer1 = 0x165667919e3779f9;
constexpr u64 kMixer2 = 0x9fb21c651e98df25;

#define DRAGON_DEVICE __device__ __forceinline__

struct Wide {
  u64 low;
  u64 high;
};

DRAGON_DEVICE u64 read64(const u8* at) {
  const auto skew = static_cast<u32>(reinterpret_cast<std::uintptr_t>(at) % 8);
  const auto* aligned = reinterpret_cast<const u64*>(at - skew);
  return skew == 0 ? aligned[0] : aligned[0] >> (8 * skew) | aligned[1] << (64 - 8 * skew);
}

DRAGON_DEVICE u64 read32(const u8* at) { return static_cast<u32>(read64(at)); }
DRAGON_DEVICE u64 xor_pair(const u8* at) { return read64(at) ^ read64(at + 8); }
DRAGON_DEVICE u64 xorshift(u64 x, int bits) { return x ^ (x >> bits); }
DRAGON_DEVICE u64 rotate_left(u64 x, int bits) { return x << bits | x >> (64 - bits); }
DRAGON_DEVICE Wide multiply(u64 a, u64 b) { return {a * b, __umul64hi(a, b)}; }
DRAGON_DEVICE u64 multiply_fold(u64 a, u64 b) { return (a * b) ^ __umul64hi(a, b); }
DRAGON_DEVICE u64 avalanche(u64 x) { return xorshift(xorshift(x, 37) * kMixer1, 32); }

DRAGON_DEVICE u64 avalanche_xxh64(u64 x) {
  return xorshift(xorshift(xorshift(x, 33) * kPrime2, 29) * kPrime3, 32);
}

DRAGON_DEVICE u32 combine_up_to_3(const u8* in, size_t n) {
  return u32{in[n - 1]} | static_cast<u32>(n) << 8 | u32{in[0]} << 16 | u32{in[n / 2]} << 24;
}

DRAGON_DEVICE u64 mix_16(const u8* in, const u8* secret) {
  return multiply_fold(read64(in) ^ read64(secret), read64(in + 8) ^ read64(secret + 8));
}

DRAGON_DEVICE void mix_32(Wide& sum, const u8* a, const u8* b, const u8* secret) {
  sum.low = (sum.low + mix_16(a, secret)) ^ (read64(b) + read64(b + 8));
  sum.high = (sum.high + mix_16(b, secret + 16)) ^ (read64(a) + read64(a + 8));
}

DRAGON_DEVICE u64 small_64(const u8* in, size_t n, const u8* secret) {
  if (n == 0) return avalanche_xxh64(xor_pair(secret + 56));
  if (n <= 3) return avalanche_xxh64(combine_up_to_3(in, n) ^ read32(secret) ^ read32(secret + 4));
  if (n <= 8) {
    u64 x = (read32(in + n - 4) | read32(in) << 32) ^ xor_pair(secret + 8);
    x = (x ^ rotate_left(x, 49) ^ rotate_left(x, 24)) * kMixer2;
    return xorshift((x ^ ((x >> 35) + n)) * kMixer2, 28);
  }
  const u64 low = read64(in) ^ xor_pair(secret + 24);
  const u64 high = read64(in + n - 8) ^ xor_pair(secret + 40);
  return avalanche(n + swap_bytes(low) + high + multiply_fold(low, high));
}

DRAGON_DEVICE Wide small_128(const u8* in, size_t n, const u8* secret) {
  if (n == 0)
    return {avalanche_xxh64(xor_pair(secret + 64)), avalanche_xxh64(xor_pair(secret + 80))};
  if (n <= 3) {
    const u32 rotated = rotate_right<19>(swap_bytes(combine_up_to_3(in, n)));
    return {small_64(in, n, secret),
            avalanche_xxh64(rotated ^ read32(secret + 8) ^ read32(secret + 12))};
  }
  if (n <= 8) {
    Wide x =
        multiply((read32(in) | read32(in + n - 4) << 32) ^ xor_pair(secret + 16), kPrime1 + 4 * n);
    x.high += 2 * x.low;
    return {xorshift(xorshift(x.low ^ (x.high >> 3), 35) * kMixer2, 28), avalanche(x.high)};
  }
  const u64 last = read64(in + n - 8);
  const u64 keyed = last ^ xor_pair(secret + 48);
  Wide x = multiply(read64(in) ^ last ^ xor_pair(secret + 32), kPrime1);
  x.high += keyed + static_cast<u32>(keyed) * (kSmall2 - 1);
  const Wide y = multiply((x.low + (u64{n - 1} << 54)) ^ swap_bytes(x.high), kPrime2);
  return {avalanche(y.low), avalanche(y.high + x.high * kPrime2)};
}

DRAGON_DEVICE u64 medium_64(const u8* in, size_t n, const u8* secret) {
  u64 sum = n * kPrime1;
  if (n <= 128) {
    for (size_t i = 0; i <= (n - 1) / 32; ++i) {
      sum += mix_16(in + 16 * i, secret + 32 * i) +
             mix_16(in + n - 16 * (i + 1), secret + 32 * i + 16);
    }
    return avalanche(sum);
  }
  for (size_t i = 0; i < n / 16; ++i) {
    sum += mix_16(in + 16 * i, secret + (i < 8 ? 16 * i : 16 * (i - 8) + 3));
    if (i == 7) sum = avalanche(sum);
  }
  return avalanche(sum + mix_16(in + n - 16, secret + 119));
}

DRAGON_DEVICE Wide medium_128(const u8* in, size_t n, const u8* secret) {
  Wide sum{n * kPrime1, 0};
  if (n <= 128) {
    for (size_t i = (n - 1) / 32 + 1; i-- > 0;) {
      mix_32(sum, in + 16 * i, in + n - 16 * (i + 1), secret + 32 * i);
    }
  } else {
    for (size_t i = 0; i < n / 32; ++i) {
      mix_32(sum, in + 32 * i, in + 32 * i + 16, secret + (i < 4 ? 32 * i : 32 * (i - 4) + 3));
      if (i == 3) sum = {avalanche(sum.low), avalanche(sum.high)};
    }
    mix_32(sum, in + n - 16, in + n - 32, secret + 103);
  }
  return {avalanche(sum.low + sum.high),
          0 - avalanche(sum.low * kPrime1 + sum.high * kPrime4 + n * kPrime2)};
}

DRAGON_DEVICE void accumulate_stripe(u64 (&sums)[8], const u8* in, const u8* secret) {
  u32 block[16];
  load_block(block, in);
  DRAGON_UNROLL
  for (size_t i = 0; i < 8; ++i) {
    const u64 word = block[2 * i] | u64{block[2 * i + 1]} << 32;
    const u64 keyed = word ^ read64(secret + 8 * i);
    sums[i ^ 1] += word;
    sums[i] += static_cast<u32>(keyed) * (keyed >> 32);
  }
}

DRAGON_DEVICE u64 merge_sums(const u64 (&sums)[8], u64 total, const u8* secret) {
  DRAGON_UNROLL
  for (size_t i = 0; i < 8; i += 2) {
    total +=
        multiply_fold(sums[i] ^ read64(secret + 8 * i), sums[i + 1] ^ read64(secret + 8 * i + 8));
  }
  return avalanche(total);
}

// The low half is also the 64-bit digest.
DRAGON_DEVICE Wide large(const u8* in, size_t n, const u8* secret) {
  u64 sums[8] = {kSmall3, kPrime1, kPrime2, kPrime3, kPrime4, kSmall2, kPrime5, kSmall1};
  for (size_t stripe = 0; stripe < (n - 1) / 64; ++stripe) {
    accumulate_stripe(sums, in + 64 * stripe, secret + 8 * (stripe % 16));
    if (stripe % 16 != 15) continue;
    DRAGON_UNROLL
    for (size_t i = 0; i < 8; ++i)
      sums[i] = (xorshift(sums[i], 47) ^ read64(secret + 128 + 8 * i)) * kSmall1;
  }
  accumulate_stripe(sums, in + n - 64, secret + 121);
  return {merge_sums(sums, n * kPrime1, secret + 11),
          merge_sums(sums, ~(n * kPrime2), secret + 117)};
}

DRAGON_DEVICE void write_big_endian(u64 value, u32* words) {
  words[0] = swap_bytes(static_cast<u32>(value >> 32));
  words[1] = swap_bytes(static_cast<u32>(value));
}

template <bool IsWide>
__global__ void xxh3_messages(Batch batch) {
  const u32 index = thread_index();
  if (index >= batch.message_count) return;
  const u8* const in = batch.data + batch.messages[index].start;
  const size_t n = batch.messages[index].bytes;
  const auto* secret = reinterpret_cast<const u8*>(batch.constants->xxh3_secret);

  Output output{};
  if constexpr (IsWide) {
    const Wide hash = n <= 16    ? small_128(in, n, secret)
                      : n <= 240 ? medium_128(in, n, secret)
                                 : large(in, n, secret);
    write_big_endian(hash.high, output.words);
    write_big_endian(hash.low, output.words + 2);
  } else {
    const u64 hash = n <= 16    ? small_64(in, n, secret)
                     : n <= 240 ? medium_64(in, n, secret)
                                : large(in, n, secret).low;
    write_big_endian(hash, output.words);
  }
  batch.outputs[index] = output;
}

}  // namespace

void launch_xxh3(const Batch& batch, cudaStream_t stream) {
  launch(xxh3_messages<false>, batch.message_count, stream, batch);
}

void launch_xxh128(const Batch& batch, cudaStream_t stream) {
  launch(xxh3_messages<true>, batch.message_count, stream, batch);
}

}  // namespace dragon::kernels::cuda
