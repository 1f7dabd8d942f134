// A range of one file that has the same content as a range of another, or of the same file. No I/O.
#pragma once

#include "tools/dedup/catalogue.h"

namespace dragon::dedup {

struct Match {
  ByteRange source_range() const { return {source_start, source_start + range.size()}; }
  // `within` is a part of `range`.
  Match part(ByteRange within) const {
    return {destination, within, source, source_start + (within.begin - range.begin)};
  }
  bool is_continued_by(const Match& next) const {
    return next.destination == destination && next.range.begin == range.end &&
           next.source == source && next.source_start == source_range().end;
  }

  // The destination gives up its blocks, and takes those of the source.
  FileNumber destination = 0;
  ByteRange range;
  FileNumber source = 0;
  u64 source_start = 0;
};

// The parts of the destination's extents that sharing would release: those where the source has its
// data in other blocks. Both lists must have written extents alone, cut to the match's ranges.
std::vector<DiskExtent> unshared_parts(const Match& match,
                                       const std::vector<DiskExtent>& destination,
                                       const std::vector<DiskExtent>& source);

}  // namespace dragon::dedup
