// LZ4's block format, for bulk data.
#pragma once

#include <optional>
#include <span>

#include "kernels/word.h"

namespace dragon::protocol {

// The values are part of the protocol.
enum class Packing : u8 { none, lz4 };

// Returns the compressed bytes, at the start of `scratch`, which must be as long as `bytes`.
// Returns nullopt unless they save more than 1/32 of the size.
std::optional<std::span<const u8>> lz4_pack(std::span<const u8> bytes, std::span<u8> scratch);

// Throws Malformed unless the result fills `bytes` exactly.
void lz4_unpack(std::span<const u8> packed, std::span<u8> bytes);

}  // namespace dragon::protocol
