// Bytes that are appended and may be read again later. The newest are in memory and the rest in
// $TMPDIR, so a small spool needs no file. One thread at a time may use it.
#pragma once

#include <exception>
#include <string>

#include "io/spill_file.h"

namespace dragon {

class Spool {
 public:
  // If $TMPDIR is full, returns false and discards all further data. It does not throw, since most
  // spools are never read.
  bool append(std::span<const u8> bytes);
  // Throws SystemError if the bytes were not kept, or cannot be read.
  void read(u64 offset, std::span<u8> bytes) const;
  bool is_complete() const { return !failure_; }
  u64 size() const { return file_.size() + newest_.size(); }

 private:
  SpillFile file_;
  std::string newest_;
  std::exception_ptr failure_;
};

}  // namespace dragon
