// Works out the size of the parts in which a file was uploaded to S3. No I/O.
#pragma once

#include <vector>

#include "kernels/word.h"

namespace dragon {

// The sizes that the usual clients could have chosen, and that cut the file into so many parts.
// The likeliest come first, and there are only a few, since each costs a digest of the whole file.
std::vector<u64> likely_part_sizes(u64 file_bytes, u64 parts);

}  // namespace dragon
