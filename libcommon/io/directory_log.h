// The directories that a walk has listed, each with the names that it had, so that the walk can
// find out later what has been moved into them. Past limits::kDirectoryLogBytesMax, or without room
// in $TMPDIR, further directories are left out. Belongs to the thread that walks.
#pragma once

#include "io/sorted_names.h"
#include "io/spool.h"
#include "model/file.h"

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
  };

  // Call add_name() for each name in a directory, and then add() for the directory.
  void add_name(std::string_view name);
  void add(const Directory& directory);

  // Goes through the directories in the order in which they were added.
  std::optional<Directory> next();
  // Adds the names of the directory that next() returned last.
  void read_names(SortedNames& names) const;

 private:
  Spool directories_;
  Spool names_;  // Each ends in a NUL.
  bool is_full_ = false;
  u64 next_directory_ = 0;
  u64 names_begin_ = 0;
  u64 names_end_ = 0;
};

}  // namespace dragon
