// The directories that a walk has listed, each with the names that it had, so that the walk can
// find out later what has been moved into them. Past limits::kDirectoryLogBytesMax, or without room
// in $TMPDIR, further directories are left out. Belongs to the thread that walks.
#pragma once

#include "io/sorted_names.h"
#include "io/spool.h"
#include "model/file.h"
#include "model/ranges.h"

namespace dragon {

class DirectoryLog {
 public:
  struct Directory {
    std::string path;
    size_t operand_bytes;  // As in File.
    u64 operand_device;
    // Taken just before the directory was listed. Nullopt if its ctime was so recent that another
    // change might not alter it.
    std::optional<FileIdentity> identity;
    ByteRange names{};  // Set by next(), for read_names().
  };

  // `names` has each of the directory's names, with a NUL after it.
  void add(const Directory& directory, const Spool& names);

  // Goes through the directories in the order in which they were added.
  std::optional<Directory> next();
  void read_names(ByteRange place, SortedNames& names) const;

 private:
  Spool directories_;
  Spool names_;  // Each ends in a NUL.
  bool is_full_ = false;
  std::string last_added_path_;
  u64 next_directory_ = 0;
  Directory last_given_{};
};

}  // namespace dragon
