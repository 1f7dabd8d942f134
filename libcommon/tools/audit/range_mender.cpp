#include "tools/audit/range_mender.h"

#include <algorithm>
#include <array>
#include <bit>
#include <optional>

#include "base/text.h"
#include "kernels/crc/crc.h"

namespace dragon::audit {
namespace {

namespace crc = kernels::crc;

// With this many unknowns, a wrong choice has the right CRC once in 2^24 ranges.
constexpr size_t kStretchesMax = 40;

// Bytes of a copy that differ from the range's, at least at both ends.
struct Stretch {
  size_t offset;
  std::span<const u8> bytes;
};

u64 crc_of(std::span<const u8> bytes, u64 so_far = 0) {
  static const crc::Calculator calculator(
      crc::Variant::crc64nvme, crc::fold_kernels(kernels::supported_simd_levels().back()).back());
  return calculator.extend(so_far, bytes);
}

u64 crc_in(std::string_view checksum) {
  return crc::read_digest(crc::Variant::crc64nvme, as_bytes(checksum).data());
}

// Differences that are less than `gap` apart are one stretch. Nullopt if there are too many.
std::optional<std::vector<Stretch>> stretches_of(std::span<const u8> range,
                                                 const std::vector<std::span<const u8>>& copies,
                                                 size_t gap) {
  std::vector<Stretch> stretches;
  for (const std::span<const u8> copy : copies) {
    const size_t first = stretches.size();
    for (size_t at = 0; at < range.size(); ++at) {
      if (copy[at] == range[at]) continue;
      const bool is_near = stretches.size() != first &&
                           at - stretches.back().offset - stretches.back().bytes.size() < gap;
      if (!is_near && stretches.size() == kStretchesMax) return {};
      if (!is_near) stretches.push_back({at, {}});
      Stretch& last = stretches.back();
      last.bytes = copy.subspan(last.offset, at + 1 - last.offset);
    }
  }
  return stretches;
}

// Returns the effects whose XOR is `wanted`, as a bit for each, by Gaussian elimination.
std::optional<u64> subset_with_xor(const std::vector<u64>& effects, u64 wanted) {
  struct Sum {
    u64 value = 0;
    u64 members = 0;
  };
  std::array<Sum, 65> basis{};  // By the width of the value.
  const auto reduced = [&](Sum sum) {
    while (basis.at(std::bit_width(sum.value)).value != 0) {
      const Sum& pivot = basis.at(std::bit_width(sum.value));
      sum = {sum.value ^ pivot.value, sum.members ^ pivot.members};
    }
    return sum;
  };
  for (size_t i = 0; i < effects.size(); ++i) {
    const Sum sum = reduced({effects[i], u64{1} << i});
    basis.at(std::bit_width(sum.value)) = sum;
  }
  const Sum rest = reduced({wanted, 0});
  return rest.value == 0 ? std::optional(rest.members) : std::nullopt;
}

}  // namespace

bool has_checksum(std::span<const u8> range, std::string_view checksum) {
  return crc_of(range) == crc_in(checksum);
}

bool mend(std::span<u8> range, const std::vector<std::span<const u8>>& copies,
          std::string_view checksum) {
  for (const std::span<const u8> copy : copies) {
    if (!has_checksum(copy, checksum)) continue;
    std::ranges::copy(copy, range.begin());
    return true;
  }
  std::optional<std::vector<Stretch>> stretches;
  for (size_t gap = 1; !stretches && gap <= range.size(); gap *= 4)
    stretches = stretches_of(range, copies, gap);
  if (!stretches) return false;

  const u64 present = crc_of(range);
  std::vector<u64> effects;
  for (const auto& [offset, bytes] : *stretches)
    effects.push_back(present ^ crc_of(range.subspan(offset + bytes.size()),
                                       crc_of(bytes, crc_of(range.first(offset)))));
  const std::optional<u64> chosen = subset_with_xor(effects, present ^ crc_in(checksum));
  if (!chosen) return false;

  // Stretches of two copies may overlap, so each is applied as the XOR that its effect stands for.
  const std::vector<u8> original(range.begin(), range.end());
  for (size_t i = 0; i < stretches->size(); ++i) {
    const auto& [offset, bytes] = (*stretches)[i];
    for (size_t at = 0; (*chosen >> i & 1) != 0 && at < bytes.size(); ++at)
      range[offset + at] ^= static_cast<u8>(original[offset + at] ^ bytes[at]);
  }
  return true;
}

}  // namespace dragon::audit
