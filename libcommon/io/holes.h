// Finds the holes in an open file with SEEK_DATA and SEEK_HOLE; without these, it is all data.
// Offsets must not decrease between calls. Belongs to one thread.
#pragma once

#include "kernels/word.h"

namespace dragon {

class Holes {
 public:
  struct Run {
    bool is_hole;
    u64 end;
  };

  // The descriptor must outlive it.
  Holes(int fd, u64 file_bytes) : fd_(fd), file_bytes_(file_bytes) {}

  // The hole or the data that `offset` is in.
  Run run_at(u64 offset);
  u64 bytes_in(u64 offset, u64 length);

 private:
  int fd_;
  u64 file_bytes_;
  // The hole that was found last, and the end of the data after it.
  u64 hole_end_ = 0;
  u64 data_end_ = 0;
};

}  // namespace dragon
