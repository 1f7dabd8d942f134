// Lists the files under one operand after another, in the order of `find | LC_ALL=C sort`.
// It holds one directory open at a time, however deep it goes. Belongs to one thread.
#pragma once

#include <map>
#include <variant>
#include <vector>

#include "base/limits.h"
#include "io/directory_log.h"
#include "io/paths.h"
#include "model/work_block.h"

namespace dragon {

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
};

class Walk {
 public:
  using Item = std::variant<File, Failure>;

  Walk(const Root& root, WalkSettings settings) : root_(root), settings_(std::move(settings)) {}

  // Call when next() has returned nullopt. `-` is standard input.
  void start(std::string operand) { operand_ = std::move(operand); }
  std::optional<Item> next();

  // A file that moves from a directory that has not been listed yet into one that has is missed by
  // the walk. So after the last operand, this makes next() list again each directory that has
  // changed, and give the files in it that are older than the walk but were not there before. These
  // are out of order. Returns false if it has been called before.
  bool start_second_pass() { return !std::exchange(is_second_pass_, true); }

 private:
  // A subdirectory's name ends in a slash, so that it sorts where the paths under it do.
  struct Level {
    SortedNames names;
    size_t path_bytes;
    std::string identity_key;  // Only if links are followed, to notice a loop.
  };

  // In the second pass: the names that the outermost level had in the first.
  struct OldNames {
    bool contains(const std::string& name);  // Names must be asked for in order.

    SpillFile spill;
    SortedNames names{spill, limits::kSortBytesMax / 2};
    std::optional<std::string> least{""};
  };

  std::optional<File> visit_operand();
  File visit_earlier_file();
  std::optional<File> visit(const std::string& name);
  bool find_changed_directory();
  bool was_moved_here(const std::string& name, const Timestamp& modified) const;
  void enter_directory();
  int read_names(Level& level);
  bool is_directory(const char* name, unsigned char type) const;
  const Descriptor& current_directory();
  bool is_excluded(const std::string& name) const;
  bool is_in_shard() const;
  File describe(const struct stat& status);
  bool wants_handle(const File& file) const;
  size_t operand_bytes() const { return settings_.follow_links ? path_.size() : operand_bytes_; }

  const Root& root_;
  WalkSettings settings_;
  std::optional<std::string> operand_;
  size_t operand_bytes_ = 0;
  u64 operand_device_ = 0;
  bool operand_is_process_local_ = false;
  std::string path_;
  SpillFile spill_;
  std::vector<Level> levels_;
  Descriptor directory_;  // Of the last level. If closed, current_directory() reopens it.
  std::map<u64, bool> device_is_virtual_;
  Opener opener_{root_};

  Timestamp start_time_ = Timestamp::of(std::chrono::system_clock::now());
  DirectoryLog log_;
  bool has_listed_changed_directory_ = false;  // Changed since `start_time_`.
  bool is_second_pass_ = false;
  std::unique_ptr<OldNames> old_names_;
};

}  // namespace dragon
