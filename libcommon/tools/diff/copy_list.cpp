#include "tools/diff/copy_list.h"

namespace dragon::diff {

void CopyList::add(const PathResult& result) {
  if (!result.link_key.empty()) {
    if (!links_) links_.emplace("CREATE TABLE links (key BLOB, path BLOB, is_listed INTEGER)");
    links_->run("INSERT INTO links VALUES (?, ?, ?)", result.link_key, result.path,
                i64{result.needs_copy});
  }
  if (!result.needs_copy) return;
  if (shown_path(result.path) == ".") {
    needs_root_ = true;
  } else {
    write(result.path);
  }
}

void CopyList::finish(const std::string& first_directory) {
  // rsync links only the names that it is given, and a copy replaces the inode. So if one name of a
  // file is listed, all must be.
  if (links_) {
    for (Database::Rows row =
             links_->query("SELECT path FROM links WHERE NOT is_listed AND key IN"
                           " (SELECT key FROM links WHERE is_listed) ORDER BY rowid");
         row.next();)
      write(row.bytes(0));
  }
  // For `.` itself rsync would copy every file in the root, and break their links to others.
  if (needs_root_ && !has_named_root_) write(first_directory.empty() ? "." : first_directory);
}

// A copy into the root changes the root's time, and rsync restores that only for a path that starts
// with `./`. It also needs that before `#` and `;`, which would start a comment.
void CopyList::write(std::string_view path) {
  if (path.ends_with('/')) path.remove_suffix(1);
  if (std::exchange(last_path_, path) == path) return;
  const bool is_in_root = shown_path(path).find('/') == std::string_view::npos;
  has_named_root_ |= is_in_root;
  const bool is_like_comment = shown_path(path).find_first_of("#;") == 0;
  output_.write(std::string(is_in_root || is_like_comment ? path : shown_path(path)) + '\0');
}

}  // namespace dragon::diff
