#include "tools/check/unlisted_file_finder.h"

#include <fcntl.h>

#include "base/error.h"

namespace dragon::check {

UnlistedFileFinder::UnlistedFileFinder(const Root& root,
                                       const std::vector<std::string>& directories,
                                       WalkSettings walk)
    : root_(root), walk_(std::move(walk)) {
  for (const std::string& directory : directories) {
    try {
      root.open(directory, O_PATH | O_DIRECTORY);
    } catch (const InputError& error) {
      throw UsageError(
          "--complete " + directory,
          error.text() + (root.is_current_directory() ? "" : " under -C; give . for all of that"));
    }
    directories_.emplace_back(directory,
                              tidy_directory(root.real_path(directory).value_or(directory)));
  }
}

void UnlistedFileFinder::note_listed(const std::string& path) {
  if (directories_.empty()) return;
  const size_t name_start = path.rfind('/') + 1;
  if (const std::string directory = path.substr(0, name_start); directory != directory_) {
    directory_ = directory;
    real_directory_ = root_.real_path(directory.empty() ? "." : directory);
    if (real_directory_ == "/") real_directory_ = "";
  }
  if (!real_directory_) return;
  const std::string real = *real_directory_ + "/" + path.substr(name_start);
  for (Directory& tree : directories_) {
    if (is_beneath(real, tree.real_path)) tree.listed.add(real.substr(tree.real_path.size() + 1));
  }
}

// The walk and the names are in the same order.
void UnlistedFileFinder::for_each_unlisted(const std::function<void(const Walk::Item&)>& use) {
  Walk walk(root_, walk_);
  for (Directory& tree : directories_) {
    tree.listed.sort();
    std::optional<std::string> listed = tree.listed.next();
    // With a slash at its end, the directory itself is never excluded.
    walk.add(tree.name + (tree.name.ends_with('/') ? "" : "/"));
    while (const std::optional<Walk::Item> item = walk.next()) {
      const auto* file = std::get_if<File>(&*item);
      const std::string rest =
          file == nullptr ? ""
                          : file->path.substr(file->path.find_first_not_of('/', tree.name.size()));
      while (listed && *listed < rest) listed = tree.listed.next();
      if (listed != rest) use(*item);
    }
  }
  // These have arrived since the listed files were checked.
  walk.start_second_pass();
  while (const std::optional<Walk::Item> item = walk.next()) use(*item);
}

}  // namespace dragon::check
