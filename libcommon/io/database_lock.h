// Lets other processes read a database while its writer holds SQLite's exclusive lock.
//
// A reader ignores that lock, and reads the file and its write-ahead log as it finds them. That is
// safe while the writer only appends to the log. So a reader holds a shared lock on one more byte,
// and the writer checkpoints only while it holds that lock exclusively. SQLite's own way needs
// shared memory, which some FUSE file systems lack, and which a reader must be allowed to create.
#pragma once

#include <string>

#include "base/descriptor.h"
#include "base/units.h"

namespace dragon {

// It must outlive the connection: closing any descriptor of a file drops SQLite's locks on it.
class DatabaseLock {
 public:
  // `flags` is as for open(2). Throws SystemError.
  DatabaseLock(const std::string& path, int flags);

  // For a reader. Throws Error if a checkpoint does not end.
  void lock_for_reading();
  bool has_writer() const;

  // For the writer. Returns false if there are still readers after `patience`.
  bool keep_readers_out(Clock::duration patience);
  void let_readers_in();

 private:
  void require_locks() const;
  bool set_lock(short type, Clock::duration patience);

  std::string path_;
  Descriptor file_;
};

}  // namespace dragon
