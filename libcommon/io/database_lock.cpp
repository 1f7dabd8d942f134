#include "io/database_lock.h"

#include <fcntl.h>
#include <sys/stat.h>

#include <array>
#include <cerrno>
#include <thread>

#include "base/error.h"

namespace dragon {
namespace {

// SQLite locks the first 512 bytes of the page at 1 GiB, and stores nothing in that page.
constexpr off_t kSqliteLockStart = 0x40000000;
constexpr off_t kSqliteLockBytes = 512;

constexpr std::chrono::seconds kCheckpointWait{60};

}  // namespace

DatabaseLock::DatabaseLock(const std::string& path, int flags)
    : path_(path), file_(::open(path.c_str(), flags | O_CLOEXEC | O_NONBLOCK, 0644)) {
  if (!file_) {
    const bool is_read_only = flags != O_RDONLY && (errno == EACCES || errno == EROFS);
    throw SystemError(path, errno, is_read_only ? "a database must be writable" : "");
  }
  if (struct stat status{}; ::fstat(file_.get(), &status) == 0 && !S_ISREG(status.st_mode))
    throw UsageError(path, "a database must be a regular file");
  if (flags != O_RDONLY) require_locks();
}

// SQLite reports ENOLCK as if another process held the lock. So its kind of lock is tried here, on
// a byte that nothing else locks. Lustre without the option flock gives ENOSYS.
void DatabaseLock::require_locks() const {
  struct flock range {};
  range.l_start = kSqliteLockStart + kSqliteLockBytes + 1;
  range.l_len = 1;
  for (const short type : std::array<short, 2>{F_RDLCK, F_UNLCK}) {
    range.l_type = type;
    if (::fcntl(file_.get(), F_SETLK, &range) != 0 &&
        (errno == ENOLCK || errno == ENOSYS || errno == EOPNOTSUPP))
      throw SystemError(path_, errno,
                        "a database needs a file system with working locks; keep it on a local "
                        "disk, or start NFS's lock manager");
  }
}

void DatabaseLock::lock_for_reading() {
  if (!set_lock(F_RDLCK, kCheckpointWait)) throw Error(path_, "another run keeps it locked");
}

bool DatabaseLock::has_writer() const {
  struct flock range {};
  range.l_type = F_RDLCK;
  range.l_start = kSqliteLockStart;
  range.l_len = kSqliteLockBytes;
  return ::fcntl(file_.get(), F_OFD_GETLK, &range) == 0 && range.l_type != F_UNLCK;
}

bool DatabaseLock::keep_readers_out(Clock::duration patience) {
  return set_lock(F_WRLCK, patience);
}

void DatabaseLock::let_readers_in() { set_lock(F_UNLCK, {}); }

// A file system without locks can have no writer, since SQLite needs them. So only a conflict
// counts as a failure.
bool DatabaseLock::set_lock(short type, Clock::duration patience) {
  struct flock range {};
  range.l_type = type;
  range.l_start = kSqliteLockStart + kSqliteLockBytes;
  range.l_len = 1;
  const Clock::time_point deadline = Clock::now() + patience;
  while (::fcntl(file_.get(), F_OFD_SETLK, &range) != 0 && (errno == EAGAIN || errno == EACCES)) {
    if (Clock::now() >= deadline) return false;
    std::this_thread::sleep_for(std::chrono::milliseconds(5));
  }
  return true;
}

}  // namespace dragon
