// The stream that dragon-split writes and dragon-hash reads, as values.
#pragma once

#include <algorithm>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "base/buffer.h"
#include "base/limits.h"
#include "model/file.h"
#include "model/input_error.h"

namespace dragon {

constexpr u64 kBlockBytesDefault = 16 * kMiB;

// Where and how a stream was made.
struct StreamHeader {
  std::string host;
  std::string machine_id;
  std::string directory;  // What relative paths start from.
  u64 block_bytes = 0;
  bool inline_only = false;
};

// The most inline data in one block, and so the size of the buffers for a stream's bulk data.
inline size_t inline_bytes_max(u64 block_bytes) {
  return std::min<u64>(block_bytes, limits::kInlineBytesMax);
}

// A file's extents follow one another, from offset 0 to the one marked `last`.
struct Extent {
  FilePtr file;
  u64 offset = 0;
  u64 length = 0;
  bool last = false;
  std::optional<SharedBytes> inline_data;  // Unset if the extent is only a reference to the file.
};

// A file or directory that could not be read. If it interrupts a file's extents, it is that file.
struct Failure {
  std::string path;
  InputError error;
  bool tried_again = false;  // The file is then sent again from offset 0.
};

using Entry = std::variant<Extent, Failure>;

struct WorkBlock {
  std::vector<Entry> entries;
  // The inline data of all the entries, concatenated.
  SharedBytes inline_data;
};

}  // namespace dragon
