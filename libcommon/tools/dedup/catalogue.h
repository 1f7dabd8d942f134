// All that a run knows of its files, in a temporary database that spills to $TMPDIR. Belongs to one
// thread.
#pragma once

#include "io/database.h"
#include "io/extents.h"

namespace dragon::dedup {

// In the order of the listing.
using FileNumber = i64;

std::string encode_file(const File& file);
File decode_file(const std::string& bytes);

class Catalogue {
 public:
  explicit Catalogue(u64 memory_bytes);

  // catalogue.cpp describes the tables.
  Database& database() { return database_; }

  // Returns false if the file has been added before, by any path.
  bool add_file(const File& file);
  File file(FileNumber number);

  // The later phases look only at candidates.
  bool is_candidate(FileNumber number);
  // Returns whether it was one.
  bool drop_candidate(FileNumber number);

  void add_extents(FileNumber number, const std::vector<DiskExtent>& extents);
  // As they were before any sharing, and cut to the range.
  std::vector<DiskExtent> written_extents(FileNumber number, ByteRange range);

 private:
  Database database_;
};

}  // namespace dragon::dedup
