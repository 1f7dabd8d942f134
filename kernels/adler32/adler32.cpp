// Adler-32, from zlib. Its ranges merge as a CRC's do, and its digest is big-endian too.
#include <zlib.h>

#include "kernels/crc/crc.h"

namespace dragon::kernels {
namespace {

constexpr u64 kOfNoBytes = 1;

// zlib takes a null pointer as a request for the initial value.
u64 extend_adler(u64 value, std::span<const u8> bytes) {
  return bytes.empty() ? value : ::adler32_z(value, bytes.data(), bytes.size());
}

class AdlerHasher final : public Hasher {
 public:
  void hash(std::span<const Segment> segments) override {
    for (const Segment& segment : segments) {
      if (segment.digest != nullptr) {
        crc::write_digest(crc::Variant::crc32, extend_adler(kOfNoBytes, segment.bytes),
                          segment.digest);
      } else {
        auto& fragment = std::get<crc::Fragment>(*segment.partial);
        fragment = {extend_adler(fragment.value, segment.bytes),
                    fragment.bytes + segment.bytes.size()};
      }
    }
  }
};

void merge_adler(Partial& partial, const Partial& next) {
  auto& first = std::get<crc::Fragment>(partial);
  const auto& second = std::get<crc::Fragment>(next);
  first = {::adler32_combine(first.value, second.value, static_cast<z_off_t>(second.bytes)),
           first.bytes + second.bytes};
}

}  // namespace

AlgorithmInfo describe_adler32() {
  return {.id = Algorithm::adler32,
          .name = "adler32",
          .tag = "ADLER32",
          .digest_bytes = sizeof(u32),
          .parallelism = Parallelism::mergeable,
          .make_hasher = [](SimdLevel /*level*/) -> std::unique_ptr<Hasher> {
            return std::make_unique<AdlerHasher>();
          },
          .begin = [](u64 /*offset*/) { return Partial{crc::Fragment{kOfNoBytes}}; },
          .merge = merge_adler,
          .finish =
              [](const Partial& partial, u8* digest) {
                crc::write_digest(crc::Variant::crc32, std::get<crc::Fragment>(partial).value,
                                  digest);
              }};
}

}  // namespace dragon::kernels
