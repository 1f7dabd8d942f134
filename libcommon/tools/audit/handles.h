// Recognises a file under another name, where its file system allows that. Belongs to one thread.
//
// An inode number is given to a new file as soon as the old one is deleted. A file handle also has
// the inode's generation, and so is never reused. Where a container forbids handles, the inode
// number and the birth time serve instead. Both are trusted only on file systems that keep inode
// numbers from one mount to the next, and on NFS, whose protocol promises that of its handles.
#pragma once

#include "io/storage.h"

namespace dragon::audit {

class Handles {
 public:
  // Empty if there is none that can be trusted, or if the file has gone.
  std::string of(const File& file);
  // For Entry::listed_stamp. It leaves out an inode number that may change by itself.
  i64 listed_stamp_of(const File& file);

 private:
  bool is_trusted(const File& file);

  Storage storage_{Root(), {}};
  DeviceFinder devices_{storage_};
  Opener opener_{storage_.root()};
};

}  // namespace dragon::audit
