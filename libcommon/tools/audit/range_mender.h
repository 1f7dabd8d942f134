// Puts the right bytes of a range together from copies that are each damaged somewhere. No I/O.
//
// Wherever a copy differs from the file, one of the two is wrong, and the range's CRC tells which.
// A CRC is linear: taking a stretch from a copy changes it by a fixed XOR, whatever else is taken.
// So the stretches to take are the solution of 64 linear equations over GF(2).
#pragma once

#include <span>
#include <string_view>
#include <vector>

#include "kernels/word.h"

namespace dragon::audit {

// `checksum` is one range's part of Content::ranges.
bool has_checksum(std::span<const u8> range, std::string_view checksum);

// The copies are as long as `range`. Returns false, with `range` as it was, if no choice among them
// gives the checksum. A CRC is no proof, so the caller must still check the file's digest.
bool mend(std::span<u8> range, const std::vector<std::span<const u8>>& copies,
          std::string_view checksum);

}  // namespace dragon::audit
