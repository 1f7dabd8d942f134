// LZ4's block format, for bulk data.
#pragma once

#include <optional>
#include <span>

#include "kernels/word.h"

namespace dragon::protocol {

// The values travel on the wire.
enum class Packing : u8 { none, lz4 };

// The packed bytes, at the start of `scratch`, which is as long as `bytes`. Nothing if packing
// saves too little to be worth the reader's time.
std::optional<std::span<const u8>> lz4_pack(std::span<const u8> bytes, std::span<u8> scratch);

// Throws Malformed unless the result fills `bytes` exactly.
void lz4_unpack(std::span<const u8> packed, std::span<u8> bytes);

}  // namespace dragon::protocol
