#include "protocol/lz4.h"

#include <lz4.h>

#include "protocol/codec.h"

namespace dragon::protocol {

std::optional<std::span<const u8>> lz4_pack(std::span<const u8> bytes, std::span<u8> scratch) {
  const auto size = static_cast<int>(bytes.size());
  if (size == 0) return {};
  const int packed =
      LZ4_compress_default(reinterpret_cast<const char*>(bytes.data()),
                           reinterpret_cast<char*>(scratch.data()), size, size - 1 - size / 32);
  if (packed <= 0) return {};
  return scratch.first(static_cast<size_t>(packed));
}

void lz4_unpack(std::span<const u8> packed, std::span<u8> bytes) {
  const auto size = static_cast<int>(bytes.size());
  if (LZ4_decompress_safe(reinterpret_cast<const char*>(packed.data()),
                          reinterpret_cast<char*>(bytes.data()), static_cast<int>(packed.size()),
                          size) != size) {
    throw Malformed("compressed data does not unpack to its stated size");
  }
}

}  // namespace dragon::protocol
