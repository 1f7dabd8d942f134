#include "io/holes.h"

#include <unistd.h>

#include <algorithm>
#include <cerrno>

namespace dragon {

Holes::Run Holes::run_at(u64 offset) {
  if (offset >= data_end_) {
    const off_t data = ::lseek(fd_, static_cast<off_t>(offset), SEEK_DATA);
    const bool only_hole_left = data < 0 && errno == ENXIO;
    const off_t hole = data < 0 ? -1 : ::lseek(fd_, data, SEEK_HOLE);
    const bool found = data >= static_cast<off_t>(offset) && hole > data;
    hole_end_ = only_hole_left ? file_bytes_ : found ? static_cast<u64>(data) : offset;
    data_end_ = found ? static_cast<u64>(hole) : ~u64{0};
  }
  return offset < hole_end_ ? Run{true, hole_end_} : Run{false, data_end_};
}

u64 Holes::bytes_in(u64 offset, u64 length) {
  u64 bytes = 0;
  for (const u64 end = offset + length; offset < end;) {
    const Run run = run_at(offset);
    if (run.is_hole) bytes += std::min(run.end, end) - offset;
    offset = run.end;
  }
  return bytes;
}

}  // namespace dragon
