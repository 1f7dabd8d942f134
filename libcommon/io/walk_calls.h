// The system calls of a walk, in batches that any thread can run. A Cursor decides when they run,
// and puts their results in order.
#pragma once

#include <map>
#include <mutex>
#include <variant>
#include <vector>

#include "base/io_watchdog.h"
#include "base/limits.h"
#include "io/directory_log.h"
#include "io/node.h"
#include "io/paths.h"
#include "io/storage_mounts.h"
#include "io/write_barrier.h"
#include "model/work_block.h"

namespace dragon {

struct WalkThreads {
  // To keep up with this many hashing threads. A cached stat takes up to a quarter as long as
  // opening, reading and hashing a small file.
  static unsigned needed_for(unsigned hashing_threads) { return hashing_threads / 4; }

  // The calls that may wait for the storage at once.
  unsigned max = limits::kWalkThreadsMax;
  // The calls that run at once while they do not wait. With fewer than two, the walk's own thread
  // makes them.
  unsigned cached = 1;
};

struct WalkSettings {
  std::vector<std::string> excludes;
  bool one_file_system = false;
  bool follow_links = false;
  // Only paths whose CRC-32 modulo `shard_count` equals `shard_index` are listed.
  u64 shard_index = 0;
  u64 shard_count = 1;
  // A directory is then an error, and not walked.
  bool files_only = false;
  // An operand that is a FIFO, a socket or a character device is then an error, since reading it
  // might never end. `-`, /dev/stdin and /dev/fd/N are still taken.
  bool refuses_special_files = false;
  // For operands that are regular files from an earlier walk: the length of that walk's operand.
  // No symbolic link is followed in the rest of their paths.
  std::optional<size_t> earlier_operand_bytes{};
  // Whether files with one link get a File::handle too.
  bool wants_all_handles = false;
  // Whether the walk gives a Node for each entry beneath a directory, of whatever kind, in place of
  // a File for each regular file. A subdirectory sorts by its own name, before what is in it.
  bool lists_nodes = false;
  bool wants_xattrs = false;  // In those Nodes.
  // To continue an earlier walk: the paths beneath a directory that sort before this are left out.
  std::string first_path{};
  WalkThreads threads{};
  // Whether later devices are listed ahead of their turn.
  bool lists_ahead = true;
  // It does not look ahead while what it has found takes more memory than this.
  size_t ahead_bytes_max = 4 * kMiB;
};

namespace walk {

// A directory's path. Descendants share its start, so that a deep chain takes little memory.
struct DirectoryPath {
  std::string text() const;
  bool has_identity_key(const std::string& key) const;

  std::shared_ptr<const DirectoryPath> start;  // May be null.
  std::string rest;
  // Of the directories in `rest`. Only if links are followed, to notice a loop.
  std::vector<std::string> identity_keys{};
};

struct Directory {
  std::string path_of(const std::string& name) const;

  std::shared_ptr<const DirectoryPath> path;
  // Of the operand that it is under.
  size_t operand_bytes = 0;
  u64 operand_device = 0;
  bool is_process_local = false;
};

struct VisitOperands {
  std::vector<std::string> paths;
};
struct StatFiles {
  Directory directory;
  std::vector<std::string> names;
};
struct ListDirectory {
  Directory parent;
  std::string name{};                    // If empty, `parent` itself is listed.
  std::optional<ByteRange> old_names{};  // In the second pass: their place in the DirectoryLog.
  // The memory for sorting. With 0, a large directory is not listed, and the call comes back with
  // `is_large` set.
  size_t sort_bytes_max = 0;
  bool is_large = false;
};
// Gives a ListDirectory for each that has changed.
struct FindChanged {
  std::vector<DirectoryLog::Directory> directories;
};
using Call = std::variant<VisitOperands, StatFiles, ListDirectory, FindChanged>;

// A subdirectory's name ends in a slash, so that it sorts where the paths under it do.
struct Listing {
  explicit Listing(size_t sort_bytes_max) : names(spill, sort_bytes_max) {}

  Directory directory;
  SpillFile spill;
  SortedNames names;
  std::optional<ByteRange> old_names;
  Timestamp changed;
  // For the DirectoryLog, in the first pass.
  std::optional<DirectoryLog::Directory> log_entry;
  Spool unsorted_names;
};

// A directory beneath an operand.
struct Subtree {
  std::string path;
  size_t operand_bytes = 0;
};
// A mount point that the walk of an operand will come to, if nothing on the way is unreadable.
struct MountBeneath {
  Subtree subtree;
  const Mount* mount;
};

struct FoundNode {
  std::shared_ptr<const Node> node;  // Not by value, which would make every result larger.
};

using Result =
    std::variant<File, Failure, FoundNode, ListDirectory, std::unique_ptr<Listing>, MountBeneath>;

struct Pass {
  bool is_second = false;
  bool has_listed_changed_directory = false;  // In the first pass, changed since the walk began.
};

// Runs the calls of one walk. Any number of threads may use it at once.
class Caller {
 public:
  Caller(Root root, WalkSettings settings)
      : root_(std::move(root)), settings_(std::move(settings)) {}

  const Root& root() const { return root_; }
  const WalkSettings& settings() const { return settings_; }
  // No change since the walk began has an earlier time than this, apart from rounding.
  const Timestamp& start_file_time() const { return start_file_time_; }
  // Read when it is first needed.
  const StorageMounts& mounts() const;

  // `on_timeout` is as for WatchedCall. Throws SystemError if $TMPDIR is needed and fails.
  std::vector<Result> run(const Call& call, Pass pass, Opener& opener,
                          const WatchedCall::Handler* on_timeout);
  // The paths that the call is about, apart from those that the settings leave out.
  std::vector<std::string> paths_of(const Call& call) const;

 private:
  class Run;

  bool is_excluded(const std::string& path, const std::string& name) const;
  bool is_in_shard(const std::string& path) const;

  const Root root_;
  const WalkSettings settings_;
  const Timestamp start_time_ = Timestamp::of(std::chrono::system_clock::now());
  const Timestamp start_file_time_ = file_clock_now();
  mutable std::once_flag mounts_read_;
  mutable std::optional<StorageMounts> mounts_;
  std::mutex mutex_;
  std::map<u64, bool> device_is_virtual_;
};

}  // namespace walk
}  // namespace dragon
