// Lists the entries of one side, on the machine where it lies: the root first, and then in the byte
// order of their paths. Belongs to one thread, except for cancel().
#pragma once

#include "io/walk.h"
#include "tools/diff/exchange.h"

namespace dragon::diff {

class TreeLister {
 public:
  struct Listed {
    Entry entry;
    std::optional<File> file{};  // If the entry has content. Its path starts with the root's.
  };

  // `is_own_output` may be empty. Throws Error if the root cannot be compared.
  TreeLister(const Request& request, WalkThreads threads, FileFilter is_own_output);

  std::optional<Listed> next();
  // As in Walk.
  void cancel() {
    if (walk_) walk_->cancel();
  }

 private:
  Node examine_root() const;
  Listed describe(const Node& node, std::string path);
  Listed describe(const Failure& failure) const;
  std::string id_text(u32 id, bool is_group);

  const Request& request_;
  FileFilter is_own_output_;
  std::map<std::pair<u32, bool>, std::string> id_texts_;
  std::optional<Listed> root_entry_;
  std::optional<Walk> walk_;
  std::string last_path_ = ".";
  bool is_in_second_pass_ = false;
};

// Whether this process may see the `trusted.` attributes. The kernel hides them without an error.
bool sees_trusted_xattrs();

}  // namespace dragon::diff
