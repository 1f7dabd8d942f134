// A regular file that a repair reads from its disk, past any bad sectors and within --rate.
// Failures throw InputError. Belongs to one thread.
#pragma once

#include "io/open_file.h"

namespace dragon::audit {

class DirectFile {
 public:
  // No symbolic link is followed in `path`.
  DirectFile(Storage& storage, const std::string& prefix, const std::string& path);

  const File& file() const { return file_; }
  u64 size() const { return file_.identity.size; }
  // The unit in which a write replaces data without reading it.
  u64 block_bytes() const;

  // Fills the start of `room`, with zeros for what is unreadable or past the file's end. Returns
  // the former.
  ByteRanges read(ByteRange range, std::span<u8> room);
  // Throws if the file has changed since it was opened.
  void verify() const { open_.verify(); }

  bool is_same_file_as(const DirectFile& other) const;
  // Whether both have this range in the same place on one disk, as a reflinked copy has.
  bool shares_extents_with(const DirectFile& other, ByteRange range) const;

 private:
  DirectFile(Storage& storage, Opener opener, const File& unexamined);

  File file_;
  Device& device_;
  OpenFile open_;
};

}  // namespace dragon::audit
