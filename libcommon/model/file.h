// An input file as it was listed. It does not change, and all threads share it.
#pragma once

#include <memory>
#include <string>

#include "kernels/word.h"

namespace dragon {

struct Timestamp {
  bool operator==(const Timestamp&) const = default;

  i64 seconds = 0;
  u32 nanoseconds = 0;
};

struct FileIdentity {
  bool operator==(const FileIdentity&) const = default;

  u64 device = 0;
  u64 inode = 0;
  u64 size = 0;
  Timestamp modified;
  Timestamp changed;
};

// The values travel on the wire.
enum class FileKind : u8 {
  regular,
  block_device,
  // A pipe, a terminal, a file that the kernel makes up, or one that only the listing process can
  // open. It is read once, to its end, and its listed size is no more than a hint.
  stream,
};

struct File {
  std::string path;
  // This much of the path was named by the user, and may lead through symbolic links. The rest was
  // found by the walk, and is opened beneath it without following any.
  size_t operand_bytes = 0;
  FileKind kind = FileKind::regular;
  FileIdentity identity;
  u32 links = 1;
  bool may_have_holes = false;  // It takes up less space than its size.
};

// Tells its inode from all the others of one machine. Neighbours in a directory tend to sort
// together.
inline std::string inode_name(const File& file) {
  return std::to_string(file.identity.device) + ":" + std::to_string(file.identity.inode);
}

using FilePtr = std::shared_ptr<const File>;

// A file's place in the input, and so in the output.
using FileId = u64;

}  // namespace dragon
