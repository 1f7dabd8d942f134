// An input file as it was listed. It does not change, and all threads share it.
#pragma once

#include <memory>
#include <string>

#include "model/timestamp.h"

namespace dragon {

// The stat() fields that identify a file. If any of them changes, the content may have changed.
struct FileIdentity {
  bool operator==(const FileIdentity&) const = default;

  u64 device = 0;
  u64 inode = 0;
  u64 size = 0;
  Timestamp modified;
  Timestamp changed;
};

// These values are part of the protocol and must not change.
enum class FileKind : u8 {
  regular,
  block_device,
  // A pipe, a terminal, a pseudo-file as in /proc, or a file that only the listing process can
  // open. It is read once, to its end, and its listed size is only a hint.
  stream,
};

struct File {
  std::string path;
  // The length of the prefix of `path` that the user named, which may contain symbolic links. The
  // rest was found by the walk, and is opened without following any.
  size_t operand_bytes = 0;
  FileKind kind = FileKind::regular;
  FileIdentity identity;
  u32 links = 1;
  bool may_have_holes = false;  // It takes up less space than its size.
  // From name_to_handle_at(2). Empty if the file system has none, or if it was not asked for, which
  // is the default for a file with one link.
  std::string handle{};
};

// Two files on one machine are the same file if their keys are equal. Nothing else justifies
// skipping a file or a directory, or giving it the digest of another.
//
// Device and inode numbers are not enough: Btrfs subvolumes seen through NFS or FUSE share a device
// and repeat inode numbers. So the key also has the file handle or, if there is none, the size and
// both times. One file can thus have two keys, which only costs a second read.
inline std::string identity_key(const FileIdentity& identity, const std::string& handle) {
  // With the inode number early on, the keys of neighbours in a directory tend to sort together.
  std::string key = std::to_string(identity.device) + ":" + std::to_string(identity.inode);
  if (!handle.empty()) return key + "=" + handle;
  key += ":" + std::to_string(identity.size);
  for (const Timestamp& time : {identity.modified, identity.changed})
    key += ":" + std::to_string(time.seconds) + "." + std::to_string(time.nanoseconds);
  return key;
}

inline std::string identity_key(const File& file) {
  return identity_key(file.identity, file.handle);
}

// How a file's bytes get to the worker that hashes them.
enum class ReadMode : u8 {
  blocking,     // The worker reads them, and waits for the storage if it must.
  cached,       // The worker reads them from the page cache, or else gives up with `not_cached`.
  loaded,       // The Loader reads them ahead, and tasks get them as inline data.
  from_source,  // They come with the job's input, as inline data.
};

constexpr bool is_inline(ReadMode mode) {
  return mode == ReadMode::loaded || mode == ReadMode::from_source;
}

using FilePtr = std::shared_ptr<const File>;

// A file's position in the input, which is also its position in the output.
using FileId = u64;

}  // namespace dragon
