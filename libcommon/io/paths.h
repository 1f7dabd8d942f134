// Opens and stats files by paths of any length, without following unexpected symbolic links.
// Failures throw InputError.
#pragma once

#include <functional>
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

  // Returns nullopt unless the path names a regular file and is not itself a symbolic link.
  std::optional<struct stat> plain_file_status(const std::string& path) const;
  // As status_at() gives it, so it fails for a path longer than PATH_MAX.
  std::optional<struct stat> status(const std::string& path) const;
  // The absolute path without links, `.` or `..`. Nothing if it cannot be found.
  std::optional<std::string> real_path(const std::string& path) const;

  // Follows links only in the first `operand_bytes` of the path.
  Descriptor open_directory(std::string_view path, size_t operand_bytes, int flags) const;

 private:
  std::string name_ = ".";
  Descriptor directory_;
  std::optional<InputError> error_;
  Absolute absolute_ = Absolute::as_they_are;
};

// Opens listed files. It keeps the last directory open, since the next file is usually there too.
// Belongs to one thread.
class Opener {
 public:
  explicit Opener(const Root& root) : root_(root) {}

  // For reading, and without blocking if a FIFO has taken the file's place.
  Descriptor open(const File& file);
  // Stats the path again, and returns the file with its current metadata.
  File examine_again(const File& file);
  // An O_PATH descriptor, which can be closed without losing this process's locks on the file.
  Descriptor open_path(const File& file);
  void forget_directory() { directory_ = {}; }

 private:
  Descriptor open(const File& file, int flags);

  const Root& root_;
  std::string directory_path_;
  size_t directory_operand_bytes_ = 0;
  Descriptor directory_;
};

// Whether the path of `listed` now leads to the file that `directory` and `name` do, as for
// status_at(). It takes several system calls, so callers compare inode numbers first.
bool is_same_file(const File& listed, const Root& root, int directory,
                  const std::string& name = "");

// Selects listed files, such as a tool's own outputs. Their paths start from the root.
using FileFilter = std::function<bool(const File&, const Root&)>;

std::string current_directory();

// Absolute, and without `.`, `..` or a final slash, as is_beneath() takes it. Links are not
// resolved.
std::string tidy_directory(const std::string& directory);

}  // namespace dragon
