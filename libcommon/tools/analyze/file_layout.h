// How the file that is being analysed lies on its disk: its holes, and what it shares. The file is
// opened only if that can matter, and if that fails, it counts as dense and unshared. Belongs to
// one thread.
#pragma once

#include "io/extents.h"
#include "io/file_systems.h"
#include "io/holes.h"

namespace dragon::analyze {

class FileLayout {
 public:
  FileLayout(const File& file, Opener& opener, FileSystems& file_systems);

  // Its index in the FileSystems.
  size_t file_system() const { return file_system_; }
  bool may_be_shared() const { return may_be_shared_; }

  // Each `spec` goes through the file at its own pace, but its offsets must not decrease.
  u64 hole_bytes_in(size_t spec, ByteRange range);
  // Waits until the file's recent writes are on the disk, if they could change the answer.
  std::vector<DiskExtent> extents_in(ByteRange range);

 private:
  const Descriptor& descriptor();
  bool may_be_outdated(std::span<const DiskExtent> extents) const;

  File file_;
  Opener& opener_;
  size_t file_system_ = 0;
  bool may_be_shared_ = false;
  bool may_be_inline_ = false;
  bool is_flushed_ = false;
  std::optional<Descriptor> descriptor_;
  std::map<size_t, Holes> holes_;  // By spec.
};

}  // namespace dragon::analyze
