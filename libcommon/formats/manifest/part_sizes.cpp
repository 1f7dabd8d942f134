#include "formats/manifest/part_sizes.h"

#include <algorithm>

#include "base/limits.h"
#include "model/recipe.h"

namespace dragon {

std::vector<u64> likely_part_sizes(u64 file_bytes, u64 parts) {
  constexpr size_t kSizesMax = 6;
  constexpr u64 kPartsMax = 10000;
  std::vector<u64> sizes;
  const auto consider = [&](u64 bytes) {
    if (bytes != 0 && divide_up(file_bytes, bytes) == parts && sizes.size() < kSizesMax &&
        std::ranges::count(sizes, bytes) == 0)
      sizes.push_back(bytes);
  };
  const auto rounded_up = [](u64 bytes, u64 unit) { return divide_up(bytes, unit) * unit; };
  consider(DigestSpec{.cut_mode = CutMode::s3_parts}.piece_bytes(file_bytes));  // The AWS CLI.
  // The defaults of rclone, MinIO, s3cmd and s5cmd.
  for (const u64 mebibytes : {5, 16, 15, 50}) consider(mebibytes * kMiB);
  // What rclone and MinIO do when those would make too many parts.
  for (const u64 unit : {1 * kMiB, 16 * kMiB}) {
    if (file_bytes > kPartsMax * 5 * kMiB)
      consider(rounded_up(divide_up(file_bytes, kPartsMax), unit));
  }
  // What people configure.
  for (const u64 mebibytes : {64, 100, 128, 32, 10, 256, 512, 1024, 25, 20})
    consider(mebibytes * kMiB);
  // With many parts, only one whole number of MiB fits.
  consider(rounded_up(divide_up(file_bytes, parts), 1 * kMiB));
  return sizes;
}

}  // namespace dragon
