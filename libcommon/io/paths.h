// Opens and stats files by paths of any length, without following unexpected symbolic links.
// Failures throw InputError.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "base/text.h"
#include "io/status.h"

namespace dragon {

// The directory that paths start from. Constant once made, so threads can share it.
class Root {
 public:
  enum class Absolute { as_they_are, beneath };

  // The current directory.
  Root() = default;
  // If the directory cannot be opened, every path that depends on it fails with the reason.
  Root(const std::string& directory, Absolute absolute);

  const std::optional<InputError>& error() const { return error_; }

  bool is_current_directory() const { return name_ == "."; }

  // Follows links.
  Descriptor open(std::string_view path, int flags) const;
  // Whether the path goes through a /proc magic link, as /dev/fd/3 does, and so would not name the
  // same file in another process.
  bool is_process_local(const std::string& path) const;

  // Whether opening the path would have to read a directory or an inode from the storage. Always
  // false before Linux 5.12, which cannot tell.
  bool needs_storage_for_lookup(const std::string& path) const;

  // Returns nullopt unless the path names a regular file and is not itself a symbolic link.
  std::optional<struct stat> plain_file_status(const std::string& path) const;
  // As status_at() gives it, so it fails for a path longer than PATH_MAX.
  std::optional<struct stat> status(const std::string& path) const;
  // The absolute path without links, `.` or `..`. Nothing if it cannot be found.
  std::optional<std::string> real_path(const std::string& path) const;

  // The path with `root_path` in place of the root. Links and `..` are not resolved.
  std::string joined(const std::string& root_path, const std::string& path) const;
  const std::string& name() const { return name_; }
  // See absolute_path_of().
  std::string absolute_path() const;

  // Follows links only in the first `operand_bytes` of the path.
  Descriptor open_directory(std::string_view path, size_t operand_bytes, int flags) const;

 private:
  int descriptor() const;

  std::string name_ = ".";
  std::shared_ptr<const Descriptor> directory_;  // Null for the current directory.
  std::optional<InputError> error_;
  Absolute absolute_ = Absolute::as_they_are;
};

// Opens listed files. It keeps the last directory open, since the next file is usually there too.
// Belongs to one thread.
class Opener {
 public:
  explicit Opener(const Root& root) : root_(root) {}

  const Root& root() const { return root_; }

  // For reading, and without blocking if a FIFO has taken the file's place.
  Descriptor open(const File& file, int more_flags = 0);
  // The same with O_NOATIME, if that is allowed, as it is to the file's owner and to root.
  Descriptor open_keeping_access_time(const File& file, int more_flags = 0);
  // Stats the path again, and returns the file with its current metadata.
  File examine_again(const File& file);
  // An O_PATH descriptor, which can be closed without losing this process's locks on the file.
  Descriptor open_path(const File& file);

  // As Root::open_directory(). For a very long path it starts from an ancestor that it keeps open,
  // so that a chain of directories takes time in proportion to its depth.
  Descriptor open_directory(std::string_view path, size_t operand_bytes, int flags);
  // The same with O_PATH, but kept open. Valid until the next call of any member.
  const Descriptor& directory(std::string_view path, size_t operand_bytes);
  void forget_directory() {
    last_ = {};
    ancestor_ = {};
  }

 private:
  struct KeptDirectory {
    bool is(std::string_view other_path, size_t other_operand_bytes) const {
      return descriptor && path == other_path && operand_bytes == other_operand_bytes;
    }

    std::string path;
    size_t operand_bytes = 0;
    Descriptor descriptor;
  };

  Descriptor open_with(const File& file, int flags);

  const Root& root_;
  KeptDirectory last_;
  KeptDirectory ancestor_;
};

// Finds the absolute paths, without links, of listed files. Only the operand can lead through a
// link, so one realpath() serves all the files under it. Belongs to one thread.
class RealPaths {
 public:
  explicit RealPaths(const Root& root) : root_(root) {}

  std::optional<std::string> of(const File& file);

 private:
  const Root& root_;
  std::string operand_;
  std::optional<std::string> real_operand_;
};

// Whether the path of `listed` now leads to the file that `directory` and `name` do, as for
// status_at(). It takes several system calls, so callers compare inode numbers first.
bool is_same_file(const File& listed, const Root& root, int directory,
                  const std::string& name = "");

// Selects listed files, such as a tool's own outputs. Their paths start from the root.
using FileFilter = std::function<bool(const File&, const Root&)>;

std::string current_directory();
// Where an open file is now, without links. Empty without /proc. It cannot wait for the storage.
std::string absolute_path_of(const Descriptor& file);

// Absolute, and without `.`, `..` or a final slash, as is_beneath() takes it. Links are not
// resolved.
std::string tidy_directory(const std::string& directory);

}  // namespace dragon
