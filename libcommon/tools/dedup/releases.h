// The blocks that files have given up, or would, and how much space that frees. Belongs to one
// thread.
//
// An extent map says whether blocks are shared, but not with how many files, nor with which.
#pragma once

#include "tools/dedup/context.h"
#include "tools/dedup/match.h"

namespace dragon::dedup {

class Releases {
 public:
  explicit Releases(Context& context);

  // `parts` are the destination's, with the flags that they had just before the release.
  void add(size_t file_system, const Match& match, const std::vector<DiskExtent>& parts);
  void clear() { database_.run("DELETE FROM releases"); }

  // The space that is freed for certain, because nothing else used the released blocks.
  u64 unshared_bytes_freed(size_t file_system);
  // The shared blocks that two or more of the mapped files use, and that all of those release. They
  // are freed unless some file elsewhere uses them too.
  u64 shared_bytes_freed(size_t file_system);

  u64 files();
  void for_each_pair(
      const std::function<void(FileNumber destination, FileNumber source, u64 bytes)>& visit);

 private:
  u64 whole_extent_bytes_freed(size_t file_system);

  Context& context_;
  Database& database_ = context_.database;
};

}  // namespace dragon::dedup
