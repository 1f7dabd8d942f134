#include "kernels/crc/crc.h"

#include <cstring>

namespace dragon::kernels::crc {
namespace {

constexpr u64 kOne = u64{1} << 63;

constexpr Tables make_tables(Variant variant) {
  const u64 modulus = polynomial(variant);
  Tables tables{};
  for (u64 byte = 0; byte < 256; ++byte) {
    u64 remainder = byte;
    for (auto& table : tables.bytes) {
      for (int bit = 0; bit < 8; ++bit) remainder = times_x(remainder, modulus);
      table[byte] = remainder;
    }
  }
  u64 power = times_x(kOne, modulus);
  for (u64& entry : tables.powers) {
    entry = power;
    power = multiply(power, power, modulus);
  }
  return tables;
}

constexpr Tables kCrc32 = make_tables(Variant::crc32);
constexpr Tables kCrc32c = make_tables(Variant::crc32c);
constexpr Tables kCrc64Nvme = make_tables(Variant::crc64nvme);

FoldConstants fold_constants(Variant variant) {
  const auto x_to = [&](u64 bits) {
    return shift(tables_of(variant), polynomial(variant), kOne, bits, 0);
  };
  return {{x_to(8 * kFoldStrideBytes + 63), x_to(8 * kFoldStrideBytes - 1)},
          {x_to(128 + 63), x_to(128 - 1)}};
}

class CrcHasher final : public Hasher {
 public:
  CrcHasher(Variant variant, SimdLevel level)
      : variant_(variant), calculator_(variant, fold_kernels(level).back()) {}

  void hash(std::span<const Segment> segments) override {
    for (const Segment& segment : segments) {
      if (segment.digest != nullptr) {
        write_digest(variant_, calculator_.extend(0, segment.bytes), segment.digest);
      } else {
        auto& fragment = std::get<Fragment>(*segment.partial);
        fragment.value = calculator_.extend(fragment.value, segment.bytes);
        fragment.bytes += segment.bytes.size();
      }
    }
  }

 private:
  Variant variant_;
  Calculator calculator_;
};

}  // namespace

const Tables& tables_of(Variant variant) {
  if (variant == Variant::crc32) return kCrc32;
  return variant == Variant::crc32c ? kCrc32c : kCrc64Nvme;
}

std::vector<FoldKernel> fold_kernels(SimdLevel level) {
  std::vector<FoldKernel> kernels{nullptr};
  if (has_carryless_multiply(level)) kernels.push_back(fold<128>);
#if defined(__x86_64__)
  if (has_carryless_multiply(level) && __builtin_cpu_supports("vpclmulqdq")) {
    kernels.push_back(fold<256>);
  }
#endif
  return kernels;
}

Calculator::Calculator(Variant variant, FoldKernel kernel)
    : variant_(variant), kernel_(kernel), constants_(fold_constants(variant)) {}

u64 Calculator::extend(u64 crc, std::span<const u8> bytes) const {
  const Tables& tables = tables_of(variant_);
  u64 remainder = crc ^ all_ones(variant_);
  if (const size_t strides = bytes.size() / kFoldStrideBytes; strides != 0 && kernel_ != nullptr) {
    u64 folded[2];
    kernel_(constants_, remainder, bytes.data(), strides, folded);
    remainder = absorb_word(tables, absorb_word(tables, 0, folded[0]), folded[1]);
    bytes = bytes.subspan(strides * kFoldStrideBytes);
  }
  for (u64 word = 0; bytes.size() >= sizeof word; bytes = bytes.subspan(sizeof word)) {
    std::memcpy(&word, bytes.data(), sizeof word);
    remainder = absorb_word(tables, remainder, word);
  }
  for (const u8 byte : bytes) remainder = absorb_byte(tables, remainder, byte);
  return remainder ^ all_ones(variant_);
}

void merge(Variant variant, Fragment& fragment, const Fragment& next) {
  fragment.value =
      shift_bytes(tables_of(variant), polynomial(variant), fragment.value, next.bytes) ^ next.value;
  fragment.bytes += next.bytes;
}

void write_digest(Variant variant, u64 crc, u8* digest) {
  for (size_t i = digest_bytes(variant); i-- > 0; crc >>= 8) digest[i] = static_cast<u8>(crc);
}

u64 read_digest(Variant variant, const u8* digest) {
  u64 crc = 0;
  for (size_t i = 0; i < digest_bytes(variant); ++i) crc = crc << 8 | digest[i];
  return crc;
}

namespace {

template <Variant V>
AlgorithmInfo describe(Algorithm id, std::string_view name, std::string_view tag) {
  const auto split = [](const Segment& segment) { return std::vector{segment.bytes}; };
  const auto absorb = [](Partial& partial, u64 bytes, const u8* output) {
    merge(V, std::get<Fragment>(partial), {read_digest(V, output), bytes});
  };
  return {.id = id,
          .name = name,
          .tag = tag,
          .digest_bytes = digest_bytes(V),
          .parallelism = Parallelism::mergeable,
          .make_hasher = [](SimdLevel level) -> std::unique_ptr<Hasher> {
            return std::make_unique<CrcHasher>(V, level);
          },
          .begin = [](u64 /*offset*/) { return Partial{Fragment{}}; },
          .merge =
              [](Partial& partial, const Partial& next) {
                merge(V, std::get<Fragment>(partial), std::get<Fragment>(next));
              },
          .finish = [](const Partial& partial,
                       u8* digest) { write_digest(V, std::get<Fragment>(partial).value, digest); },
          .outruns_memory = true,
          .device = {split, absorb}};
}

}  // namespace
}  // namespace dragon::kernels::crc

namespace dragon::kernels {

AlgorithmInfo describe_crc32() {
  return crc::describe<crc::Variant::crc32>(Algorithm::crc32, "crc32", "CRC32");
}

AlgorithmInfo describe_crc32c() {
  return crc::describe<crc::Variant::crc32c>(Algorithm::crc32c, "crc32c", "CRC32C");
}

AlgorithmInfo describe_crc64nvme() {
  return crc::describe<crc::Variant::crc64nvme>(Algorithm::crc64nvme, "crc64nvme", "CRC64NVME");
}

}  // namespace dragon::kernels
