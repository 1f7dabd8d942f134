// Finds the files under a directory that no manifest has named. One thread at a time may use it.
#pragma once

#include <functional>
#include <list>

#include "base/limits.h"
#include "io/walk.h"

namespace dragon::check {

class UnlistedFileFinder {
 public:
  // Throws UsageError if one of them is not a directory.
  UnlistedFileFinder(const Root& root, const std::vector<std::string>& directories,
                     WalkSettings walk);

  void note_listed(const std::string& path);
  // Calls `use` for each unlisted file and unreadable directory. Paths start as --complete gave
  // them.
  void for_each_unlisted(const std::function<void(const Walk::Item&)>& use);

 private:
  struct Directory {
    Directory(std::string spelled, std::string real)
        : name(std::move(spelled)), real_path(std::move(real)) {}

    std::string name;
    std::string real_path;
    SpillFile spill;
    SortedNames listed{spill, limits::kSortBytesMax};
  };

  const Root& root_;
  WalkSettings walk_;
  std::list<Directory> directories_;
  // Paths are compared by their directory's realpath(). These cache the last one resolved.
  std::optional<std::string> directory_;
  std::optional<std::string> real_directory_;
};

}  // namespace dragon::check
