// An unlinked file in $TMPDIR for data that does not fit in memory. It is created on the first
// write. Failures throw SystemError. One thread at a time may use it.
#pragma once

#include <span>

#include "base/descriptor.h"

namespace dragon {

class SpillFile {
 public:
  void append(std::span<const u8> bytes);
  void read(u64 offset, std::span<u8> bytes) const;
  void truncate(u64 size);
  u64 size() const { return size_; }
  const Descriptor& descriptor() const { return file_; }

 private:
  Descriptor file_;
  u64 size_ = 0;
};

}  // namespace dragon
