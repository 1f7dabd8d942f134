// Where a file's data lies on its disk, from the FIEMAP ioctl. Any thread may call these.
#pragma once

#include <optional>

#include "base/descriptor.h"
#include "model/ranges.h"

namespace dragon {

// The position on the disk, in bytes, of the first data at or after `offset`. Nullopt if there is
// none, or if the file system does not say.
std::optional<u64> disk_position_of(const Descriptor& file, u64 offset);

// Whether any of the range is stored compressed, or inside the file system's metadata. Also true if
// that is unknown.
bool has_encoded_extent(const Descriptor& file, ByteRange range);

}  // namespace dragon
